"""Reading a user's own language file."""

from __future__ import annotations

import re
from pathlib import Path

from metal.core.extension.language import Language
from metal.inputs.toml_file import read_toml
from metal.language.language_file import FileLanguage
from metal.support.errors import MetalError


def read_language(path: Path) -> Language:
    try:
        language = FileLanguage(read_toml(path))
        language.check()
    except (ValueError, re.error) as error:
        raise MetalError(f"The language file {path} cannot be read: {str(error).rstrip('.')}.") from None
    return language
