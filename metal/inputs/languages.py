"""Languages as people name them in a column: `de-DE`, `DE`, `deu`, `German` or `Deutsch`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache

_NO_LANGUAGE = ("und", "mul", "mis", "zxx", "nan")  # the last is also Min Nan, but far oftener a gap
# Babel has each language's own name too, but takes half a second and 100 MB to load them.
_OTHER_NAMES = {
    **{"ar": "العربية", "bn": "bengali বাংলা", "cs": "čeština", "da": "dansk", "de": "deutsch"},
    **{"el": "ελληνικά", "es": "español espanol castellano", "fa": "farsi فارسی", "fi": "suomi"},
    **{"fr": "français francais", "he": "עברית", "hi": "हिन्दी हिंदी", "hu": "magyar", "id": "indonesia"},
    **{"it": "italiano", "ja": "日本語", "ko": "한국어", "nl": "nederlands", "no": "norsk", "pl": "polski"},
    **{"pt": "português portugues", "ro": "română", "ru": "русский", "sv": "svenska", "th": "ไทย"},
    **{"tl": "filipino", "tr": "türkçe", "uk": "українська", "vi": "việt", "zh": "mandarin 中文 简体中文"},
}
_MOST_VALUES = 1000


def language_codes(values: Iterable[str]) -> dict[str, str]:
    """The code of each value that names a language. Empty unless most do, as in `python, ts, java`."""
    distinct = {value for value in values if value.strip().lower() not in ("", "na", "n/a", *_NO_LANGUAGE)}
    if len(distinct) > _MOST_VALUES:
        return {}
    codes = {value: code for value in distinct if (code := _code(value.strip().casefold()))}
    return codes if 2 * len(codes) >= len(distinct) else {}


def _code(value: str) -> str | None:
    """ISO 639-1, or the three letters of a language that has no such code."""
    from babel.core import Locale, get_global

    if tag := re.fullmatch(r"([a-z]{2,3})([-_]\w{2,8})*", value):
        code = get_global("language_aliases").get(tag[1], tag[1]).partition("_")[0]
        if code in Locale("en").languages:
            return "tl" if code == "fil" else str(code)
    # "Brazilian Portuguese", "Chinese (Simplified)"
    names = _names()
    found = {names[word] for word in (value, *re.findall(r"[^\s(),]+", value)) if word in names}
    return found.pop() if len(found) == 1 else None


@cache
def _names() -> dict[str, str]:
    from babel.core import Locale

    english = {name.casefold(): code for code, name in Locale("en").languages.items() if len(code) == 2}
    return english | {name: code for code, names in _OTHER_NAMES.items() for name in names.split()}
