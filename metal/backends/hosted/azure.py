"""`azure:DEPLOYMENT`: Azure OpenAI, through its v1 API."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from metal.backends.hosted.openai import OpenAIBackend
from metal.backends.hosted.prices import Tariff
from metal.core.extension.backend import ModelOptions
from metal.support.errors import MetalError


class AzureBackend(OpenAIBackend):
    """A deployment on Azure OpenAI, at AZURE_OPENAI_ENDPOINT or --base-url."""

    name = "azure"
    aliases: ClassVar[Mapping[str, str]] = {}
    default_url = ""
    url_variable = "AZURE_OPENAI_ENDPOINT"
    key_variables = ("AZURE_OPENAI_API_KEY",)
    own_hosts = r"[\w-]+\.(?:openai|cognitiveservices|services\.ai)\.azure\.(?:com|us)"

    def __init__(self, model: str, options: ModelOptions) -> None:
        super().__init__(model, options)
        if not self.url:
            raise MetalError(
                f"azure:{model} needs its resource's address: set {self.url_variable}, or give --base-url."
            )
        address, mark, query = self.url.partition("?")
        if not (address.endswith(("/v1", "/chat/completions", "/responses")) or "/deployments/" in address):
            self.url = f"{address.removesuffix('/openai')}/openai/v1{mark}{query}"
        self.limit_names = ("max_completion_tokens", "max_tokens")
        self.provider = "azure"

    def tariff(self, body: Mapping[str, Any]) -> Tariff:
        # A deployment's name is the user's own, but each reply names the model.
        return super().tariff(body)._replace(model=str(body.get("model") or self.model))

    def headers(self, key: str | None) -> dict[str, Any]:
        return {"api-key": key}
