"""Calling textaugment so that it is reproducible and downloads nothing."""

from __future__ import annotations

import io
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from random import Random
from types import ModuleType, SimpleNamespace
from typing import Any

from metal import MetalError
from metal.toolkit import english, require

_WORDNET_FOLDER = "/usr/share/wordnet"
_NEED_WORDNET = ("synonym_replacement", "random_insertion")

# The library's modules are patched for the length of a call, and nltk's reader is not thread-safe.
_LOCK = threading.Lock()


@contextmanager
def _patched(module: ModuleType, **names: object) -> Iterator[None]:
    originals = {name: vars(module)[name] for name in names}
    vars(module).update(names)
    try:
        yield
    finally:
        vars(module).update(originals)


def augment(method: str, sentence: str, rng: Random) -> str:
    """Call an EDA or AEDA method, with `rng` in place of the global generator that it seeds and draws on."""
    with _LOCK:
        if method == "punct_insertion":
            module = require("textaugment.aeda", "textaugment")
            with _patched(module, random=rng):
                return str(module.AEDA(random_state=rng.getrandbits(32)).punct_insertion(sentence))
        module = require("textaugment.eda", "textaugment")
        # EDA's constructor downloads two corpora every time.
        offline = SimpleNamespace(download=lambda name: None)
        wordnet = _wordnet() if method in _NEED_WORDNET else None
        with _patched(module, random=rng, nltk=offline, wordnet=wordnet):
            eda = module.EDA(stop_words=sorted(english.STOP_WORDS), random_state=rng.getrandbits(32))
            return str(getattr(eda, method)(sentence))


def has_content_word(sentence: str) -> bool:
    return not set(sentence.split()) <= english.STOP_WORDS


@cache
def _wordnet() -> Any:
    """nltk's WordNet if the user has downloaded it, else a WordNet installed on the system."""
    nltk = require("nltk", "textaugment")
    try:
        nltk.corpus.wordnet.ensure_loaded()
    except LookupError:
        folder = Path(os.environ.get("WNSEARCHDIR", _WORDNET_FOLDER))
        if not (folder / "data.noun").is_file():
            raise MetalError(
                "eda-synonym and eda-insert need WordNet, and METAL downloads nothing unasked. "
                "Run `python -m nltk.downloader wordnet`, or set WNSEARCHDIR to a WordNet folder."
            ) from None
        return _read_folder(nltk, folder)
    return nltk.corpus.wordnet


def _read_folder(nltk: Any, folder: Path) -> Any:
    class SystemWordNet(nltk.corpus.reader.WordNetCorpusReader):  # type: ignore[misc]
        """A system's WordNet lacks the list of categories and the map between versions. Neither is needed."""

        def map_wn(self, version: str = "") -> None:
            pass

        def open(self, name: str) -> Any:
            if name != "lexnames":
                return super().open(name)
            return io.StringIO("".join(f"{number} category{number} 0\n" for number in range(45)))

    nltk.data.path.append(str(folder))
    with warnings.catch_warnings(action="ignore"):
        return SystemWordNet(str(folder), None)
