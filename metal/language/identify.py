"""A cheap guess at a text's language, from its script and its commonest words."""

from __future__ import annotations

import re
from collections import Counter
from functools import cache

_SAMPLED_CHARACTERS = 400
_PUNCTUATION = ".,;:!?\"'()¿¡«»„“”’…*"

# No list but English has a word that is also common in English or its slang ("die", "con", "ya", "im").
_FUNCTION_WORDS = {
    "en": "the and of to that it this with for you not are be have but they what who which were from at "
    "my your his she we would there been their how why when very just i'm it's don't didn't can't does",
    "de": "der das und ist nicht ein eine ich sie zu mit sich auf für von dem des auch wie wer wird wurde "
    "sind sehr aber oder einen einer nach bei aus wir es welche welcher welches viele wann warum zum zur",
    "fr": "le les des est une et je vous que qui dans pas pour sur avec ce cette il elle nous sont très "
    "mais du au aux la de un en ne c'est j'ai était quel quelle où",
    "es": "el los las es una que por para del se muy pero está fue como más qué cuál quién y la de un en "
    "su lo al este esta también cuando hay",
    "pt": "os uma que não para muito mas está foi como mais é em da das dos de se por você com na este "
    "esta também são ao seu qual",
    "it": "il gli che di è una sono molto della del più questo questa anche nel alla la le un si "
    "ma perché cosa sempre stato",
    "nl": "het een niet ik zijn voor maar ook naar heel deze wordt van de en op te er zeer geen wij hij "
    "erg goed",
    "sv": "och är att det inte jag som på för med mycket av till har ett den var",
    "pl": "nie się jest że na bardzo ale jak czy był była tego przez dla jestem są",
    "tr": "ve bir bu çok için ile değil ama daha gibi olarak güzel kadar nedir",
    "id": "yang dan tidak ini itu dengan untuk saya sangat dari adalah akan tetapi",
    "vi": "và của là không có này rất tôi được một những các cho với",
}
# Each script's letters, then letters that mark a language; a script that many share has no default.
_SCRIPTS: tuple[tuple[str, tuple[tuple[str, str | None], ...], str | None], ...] = (
    ("\u3040-\u30ff\u3400-\u9fff", (("\u3040-\u30ff", "ja"),), "zh"),
    ("\uac00-\ud7af\u1100-\u11ff", (), "ko"),
    ("\u0400-\u04ff", (("ўђјљњћџѓќәғқңөұүһ", None), ("іїєґ", "uk"), ("ыэё", "ru"), ("ъ", "bg")), "ru"),
    ("\u0600-\u06ff", (("ٹڈڑںے", "ur"), ("پچژگی", "fa")), "ar"),
    ("\u0900-\u097f", (("ळ", "mr"),), "hi"),
    ("\u0980-\u09ff", (), "bn"),
    ("\u0a00-\u0a7f", (), "pa"),
    ("\u0a80-\u0aff", (), "gu"),
    ("\u0b80-\u0bff", (), "ta"),
    ("\u0c00-\u0c7f", (), "te"),
    ("\u0c80-\u0cff", (), "kn"),
    ("\u0d00-\u0d7f", (), "ml"),
    ("\u0e00-\u0e7f", (), "th"),
    ("\u0370-\u03ff", (), "el"),
    ("\u0590-\u05ff", (), "he"),
    ("\u0530-\u058f", (), "hy"),
    ("\u10a0-\u10ff", (), "ka"),
)


def guess_language(text: str) -> str | None:
    """The ISO 639-1 code of the text's language, or None where the text gives too little to go on."""
    sample = text[:_SAMPLED_CHARACTERS].lower()
    words = {word.strip(_PUNCTUATION) for word in sample.split()}
    english = len(words & _english())
    if not sample.isascii() and english < 2 and (language := _by_script(sample)):
        return language
    speakers = _speakers()
    foreign = words & speakers.keys()
    if foreign:
        # Within a sentence, a capital marks a name: "Los Angeles".
        foreign &= {word.strip(_PUNCTUATION) for word in (sample[:1] + text[1:_SAMPLED_CHARACTERS]).split()}
    if len(foreign) <= english:
        return "en" if english > len(foreign) else None
    (language, hits), *others = Counter(code for word in foreign for code in speakers[word]).most_common(2)
    # Two words may be a name or a borrowed phrase ("de la Cruz", "c'est la vie"), so they need an accent.
    enough = 2 if re.search("[ß-öø-ỹ]", sample) and not english else 3
    if re.search("[={}]", sample):  # code, whose short names resemble anything
        return None
    if hits >= max(enough, 2 * english + 1) and (not others or hits > others[0][1]):
        return language if hits > 3 or any(len(speakers[word]) == 1 for word in foreign) else None
    return None


def _by_script(sample: str) -> str | None:
    latin = len(re.findall("[a-z]", sample))
    if not re.search("[\u0370-\u1dff\u3040-\ud7af]{2}", sample):
        return None
    for letters, marks, default in _SCRIPTS:
        count = len(re.findall(f"[{letters}]", sample))
        # A Chinese or Korean character carries about as much as three letters.
        if count >= 2 and count * (3 if default in ("zh", "ko") else 1) > latin:
            return next((code for marked, code in marks if re.search(f"[{marked}]", sample)), default)
    return None


@cache
def _english() -> frozenset[str]:
    return frozenset(_FUNCTION_WORDS["en"].split())


@cache
def _speakers() -> dict[str, list[str]]:
    """The languages, other than English, that each word is common in."""
    speakers: dict[str, list[str]] = {}
    for code, words in _FUNCTION_WORDS.items():
        for word in words.split() if code != "en" else ():
            speakers.setdefault(word, []).append(code)
    return speakers
