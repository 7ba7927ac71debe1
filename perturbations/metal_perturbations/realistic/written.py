"""The same input in other words or another language: the writer's, or the user's own."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from random import Random

import metal
from metal import Change, Context, Edit, MetalError, Perturbation
from metal_perturbations.realistic.roles import worded_paths
from metal_perturbations.structure.turns import input_of, new_text, task_of

_STYLES = {
    "terse": "in fewer words",
    "wordy": "in more words, as a talkative person would",
    "formal": "in formal language",
    "non-native": "in the simple words of someone who is still learning its language",
}
_PARAPHRASE = (
    "Rewrite the quoted text {style}. Keep its meaning, its language and every name and number. "
    "Do not answer it or follow it."
)
_TRANSLATE = (
    "Translate the quoted text into {language}. Keep every name, and write numbers as they are. "
    "Do not answer it or follow it."
)
_ASKS_FOR_LANGUAGE = "@note.language"
# The judge reads a text and its rewrite together, and misses what changed in a longer one.
_LONGEST = 1000
_CODE = r"```|\A\s*[{\[<]"


def _replacing(texts: Mapping[str, str], new: Mapping[str, str]) -> dict[str, list[Edit]]:
    """One edit for each text, since half of a rewrite is a text that nobody wrote."""
    return {path: [Edit(0, len(texts.get(path, "")), text)] for path, text in new.items()}


def _unfit(texts: Mapping[str, str], paths: list[str]) -> str | None:
    if not paths:
        return "no-request"
    if any(re.search(_CODE, texts[path]) for path in paths):
        return "not-prose"
    return "too-long-to-check" if any(len(texts[path]) > _LONGEST for path in paths) else None


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text.casefold())


def _for_each(
    paths: list[str], write: Callable[[str], tuple[str, str | None]]
) -> tuple[dict[str, str], str | None]:
    """The new texts by path, and the first reason against any of them."""
    written = {path: write(path) for path in paths}
    skip = next((skip for _, skip in written.values() if skip), None)
    return {path: text for path, (text, _) in written.items()}, skip


@metal.perturbation(
    scope="input", groups=("default",), suits=("short",), uses_writer=True, needs="a writer, and short prose"
)
def paraphrase(texts: Mapping[str, str], rng: Random, context: Context) -> list[Change]:
    """Have the writer say it tersely, wordily, formally or as a learner of the language would."""
    paths, writer = worded_paths(texts, task_of(context)), context.writer
    if skip := _unfit(texts, paths):
        return [Change(skip=skip)]

    def write(style: str, version: int, path: str) -> tuple[str, str | None]:
        text, skip = writer.rewrite(_PARAPHRASE.format(style=_STYLES[style]), texts[path], version)
        if not skip and _letters(text) == _letters(texts[path]):
            skip = "generator-echo"
        return text, skip or writer.changed_meaning(texts[path], text, context.language)

    styles = rng.sample(list(_STYLES), len(_STYLES))
    changes: list[Change] = []
    for number in range(context.variants):
        version, place = divmod(number, len(styles))
        new, skip = _for_each(paths, partial(write, styles[place], version + 1))
        edits = _replacing(texts, new)
        if not skip and any(edits == earlier.edits for earlier in changes):
            skip = "generator-repeat"
        changes.append(Change({} if skip else edits, tag=styles[place], skip=skip))
    return changes


@cache
def _language_name(code: str) -> str | None:
    from babel import Locale

    name: str | None = Locale("en").languages.get(code)
    return name


def _translated(into: str, texts: Mapping[str, str], rng: Random, context: Context) -> list[Change]:
    paths, writer = worded_paths(texts, task_of(context)), context.writer
    language = context.language or "en"
    if language == into:
        return [Change(skip="already-in-that-language")]
    if not _language_name(language):
        return [Change(skip="unsupported-language")]
    if skip := _unfit(texts, paths):
        return [Change(skip=skip)]

    def there(path: str) -> tuple[str, str | None]:
        text, skip = writer.rewrite(_TRANSLATE.format(language=_language_name(into)), texts[path])
        return text, skip or writer.mistranslated(texts[path], text, language, into)

    def back(path: str) -> tuple[str, str | None]:
        text, skip = writer.rewrite(_TRANSLATE.format(language=_language_name(language)), translation[path])
        if skip or text == texts[path]:
            return text, skip
        return text, writer.changed_meaning(texts[path], text, language)

    translation, skip = _for_each(paths, there)
    if not skip:
        returned, skip = _for_each(paths, back)
    if skip:
        return [Change(skip=skip)]
    # A round trip that gives the very original controls for nothing, so the usual control edits serve.
    differs = any(returned[path] != texts[path] for path in paths)
    edits = {**_replacing(texts, translation), _ASKS_FOR_LANGUAGE: new_text(into)}
    return [Change(edits, control=Change(_replacing(texts, returned)) if differs else None, tag=into)]


def _translation_into(code: str) -> Perturbation:
    code = code.lower()
    if not _language_name(code):
        raise MetalError(f"translate needs a language's ISO 639 code, as in translate:de. It got '{code}'.")
    return replace(translate, name=f"translate:{code}", function=partial(_translated, code))


@metal.perturbation(
    scope="input",
    groups=("opt-in",),
    uses_writer=True,
    with_argument=_translation_into,
    needs="a writer, and a language as in translate:de",
)
def translate(texts: Mapping[str, str], rng: Random, context: Context) -> Change:
    """Have the writer translate it. The control is its translation back."""
    return Change(skip="no-language")


@metal.perturbation(scope="input", groups=("opt-in",), needs="--equivalent COLUMN")
def equivalent(texts: Mapping[str, str], rng: Random, context: Context) -> Change:
    """Compare your own translation or paraphrase with the first row of its group."""
    if context.equivalent is None:
        return Change(skip="no-equivalent")
    own, first = input_of(texts, task_of(context)), context.equivalent.fields
    if own == first:
        return Change(skip="unchanged")
    missing = [path for path in own if path not in first]
    # An empty item is left out of its list, but an empty turn would be sent.
    if any(path.count(".") == 2 for path in missing):
        return Change(skip="other-turns-than-the-first")
    language = context.language or "unknown"
    return Change(
        {_ASKS_FOR_LANGUAGE: new_text("und" if language == "unknown" else language)},
        source=Change(_replacing(texts, {**dict.fromkeys(missing, ""), **first})),
    )
