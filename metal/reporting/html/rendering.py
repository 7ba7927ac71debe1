"""Turning a template into one HTML file that holds its own styles and scripts."""

from __future__ import annotations

from functools import cache
from importlib.util import find_spec
from itertools import zip_longest
from pathlib import Path

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from metal.reporting.html.figures import chart_figure
from metal.reporting.html.text import escaped, marked, readable
from metal.reporting.tables import format_table
from metal.support.errors import MetalError
from metal.support.files import atomic_write
from metal.support.version import __version__

_TEMPLATES = Path(__file__).with_name("templates")
# Escaping keeps users' text from ever spelling this.
_PLOTLY_SLOT = "<!-- plotly.js -->"


def write_html(path: str | Path, template: str, **context: object) -> None:
    page = _environment().get_template(template).render(context)
    before, slot, after = page.partition(_PLOTLY_SLOT)
    # The library's 5 MB go in as bytes, which is several times faster than through the template.
    library = (b"<script>", _plotly_js(), b"</script>") if slot else ()
    with atomic_write(path, binary=True) as file:
        file.writelines((_utf8(before), *library, _utf8(after)))


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def _plotly_js() -> bytes:
    """Read from the installed package, which is not imported: that would cost more than the report."""
    spec = find_spec("plotly")
    if spec and spec.origin:
        script = Path(spec.origin).parent / "package_data" / "plotly.min.js"
        if script.is_file():
            return script.read_bytes()
    raise MetalError("Cannot draw charts, because plotly.js is missing. Run: pip install --upgrade plotly")


def _asset(name: str) -> Markup:
    return Markup((_TEMPLATES / name).read_text(encoding="utf-8"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        # Compiling the templates would take a tenth of a cached run.
        bytecode_cache=FileSystemBytecodeCache(pattern=f"metal-{__version__}-%s.cache"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
    )
    environment.globals.update(
        asset=_asset,
        chart_figure=chart_figure,
        format_table=format_table,
        version=__version__,
        zip=zip,
        zip_longest=zip_longest,
    )
    environment.filters.update(marked=marked, readable=readable, visible=escaped)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
