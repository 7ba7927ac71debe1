"""`vertex:MODEL`: Gemini on Google Cloud, through google-genai."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, ClassVar

from metal.backends.hosted.gemini import GeminiBackend
from metal.support.errors import MetalError


class VertexBackend(GeminiBackend):
    """Gemini on Vertex AI, with an API key or with a project's default credentials."""

    name = "vertex"
    aliases: ClassVar[Mapping[str, str]] = {}
    default_url = "https://aiplatform.googleapis.com"
    url_variable = "GOOGLE_VERTEX_BASE_URL"
    key_variables = ("GOOGLE_API_KEY",)
    own_hosts = r"(?:[\w-]+-)?aiplatform\.googleapis\.com"

    def usual_api_version(self) -> str:
        return "v1beta1"

    def credentials(self) -> dict[str, Any]:
        project = os.environ.get("GOOGLE_CLOUD_PROJECT")
        # As in the SDK, since GOOGLE_API_KEY may well be meant for gemini: models.
        if project and self.is_trusted and not self.options.key_env:
            location = os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"
            return {"vertexai": True, "project": project, "location": location}
        key = self.find_key()
        if key is None and self._at_provider:
            raise MetalError(
                f"vertex:{self.model} needs an API key: set GOOGLE_API_KEY, "
                "or set GOOGLE_CLOUD_PROJECT to use Google's default credentials."
            )
        return {"vertexai": True, "api_key": key or "none"}
