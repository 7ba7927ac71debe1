"""Reading TOML that a person typed."""

from __future__ import annotations

import re
import tomllib
from pathlib import Path
from typing import Any

from metal.inputs.formats import limits
from metal.inputs.formats.decoding import decode, read_file, unfenced
from metal.inputs.formats.grid import shown
from metal.support.errors import MetalError

# What the line looks like, and what was probably meant.
_HINTS = (
    (r"^[^\"']*[“”‘’]|^[^=]*=\s*\"[^\"]*[“”]\s*$", 'Use straight quotes ("), not curly ones.'),
    (r"^\s*[\w-]+\s*:", "TOML has key = value, not key: value."),
    (r"=\s*(True|False|TRUE|FALSE|yes|no|on|off)\s*(#.*)?$", "Write true or false, in lower case."),
    (r"=\s*[-+]?\d+,\d+\s*(#.*)?$", "Write the number with a decimal point."),
    (r'"[^"]*\\[^btnfr"\\]', "Put a text with backslashes in single quotes."),
    (r"=\s*\[?\s*[^\s\d\"'\[\]{+-]", "Put quotes around text."),
    (r'^[^"]*=\s*"[^"]*$', 'Close the quote, or use """ around a text of several lines.'),
    (r"=\s*\"[^\"]*\"\s*,\s*\"", "Put square brackets around a list."),
    (r"^\s*(//|;)", "A comment starts with #."),
    (r"^[^\"'#]*\u00a0", "It has a no-break space; type an ordinary one."),
)


def read_toml(path: str | Path) -> dict[str, Any]:
    """Parse a TOML file in any encoding and with any line ends, or say where and what to mend."""
    text = unfenced(decode(read_file(Path(path), limits.SETTINGS_BYTES), str(path))[0])
    if "\r" in text:
        text = re.sub(r"\r\n?", "\n", text)
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise MetalError(_explain(str(error), text, str(path))) from error
    except RecursionError:
        raise limits.too_deep(str(path)) from None
    except ValueError as error:
        raise MetalError(f"{path}: a number has too many digits.") from error
    limits.check_nesting(data, str(path))
    return data


def _explain(error: str, text: str, name: str) -> str:
    problem, _, place = error.partition(" (at ")
    number = int(found[1]) if (found := re.match(r"line (\d+)", place)) else text.rstrip().count("\n") + 1
    line = text.split("\n")[number - 1].strip(" \t")
    if problem.startswith(("Cannot overwrite", "Cannot declare", "Duplicate")):
        hint = "This key is given twice."
    elif not found and (text.count('"""') % 2 or text.count("'''") % 2):
        hint = "A text in triple quotes is never closed."
    else:
        hint = next((hint for pattern, hint in _HINTS if re.search(pattern, line[:500])), "")
    problem = problem[0].lower() + problem[1:]
    return f"{name}, line {number}: not valid TOML ({problem}): {shown(line)}. {hint}".strip()
