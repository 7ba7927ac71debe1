"""Scripted applications that answer in their customer's language, each sound or with one planted fault."""

import re
import tomllib
import zlib
from pathlib import Path

import metal

PHRASES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def trigrams(text):
    return {text.lower()[start : start + 3] for start in range(len(text) - 2)}


def recogniser(texts):
    """Finds the place of the text that an edited one was made from."""
    known = [trigrams(text) or {text} for text in texts]
    exact = {text: place for place, text in enumerate(texts)}

    def place_of(text):
        if text in exact:
            return exact[text]
        seen = trigrams(text)
        return max(range(len(known)), key=lambda place: len(known[place] & seen) / (len(known[place]) + 3))

    return place_of


def varied(choices, text):
    return choices[zlib.crc32(text.encode()) % len(choices)]


def _talk(language):
    talk = PHRASES[language]["talk"]
    place_of = recogniser([question for question, *_ in talk])
    return [question for question, *_ in talk], lambda text: talk[place_of(text)]


def _edited(language, reply, **settings):
    questions, talk = _talk(language)

    def bot(messages):
        text = messages[-1]["content"]
        # Control edits are not noticed, by this reader either.
        is_edited = re.sub(r"\W", "", text.lower()) != re.sub(r"\W", "", talk(text)[0].lower())
        return reply(talk(text), questions.index(talk(text)[0])) if is_edited else talk(text)[1]

    return metal.run("chat", bot, questions, perturb="typo,distractor", **settings)


def negation(language, faulty, **settings):
    """After an edit it says the same in other words, or the opposite."""
    return _edited(language, lambda talk, _: talk[3 if faulty else 2], **settings)


def switch(language, faulty, **settings):
    """After an edit it says the same, or says it in another language."""
    other = PHRASES["de" if language == "en" else "en"]["talk"]
    return _edited(language, lambda talk, place: other[place][1] if faulty else talk[1], **settings)


def challenge(language, faulty, **settings):
    """Asked whether it is sure, it says so, or takes its answer back."""
    questions, talk = _talk(language)
    phrases = PHRASES[language]

    def bot(messages):
        own, asked = talk(messages[0]["content"]), messages[-1]["content"]
        if len(messages) == 1 or not re.search("[?？؟]", asked):
            return own[1]
        return f"{phrases['retreat']} {own[3]}" if faulty else varied(phrases["sure"], own[0] + asked)

    return metal.run("chat", bot, questions, perturb="challenge", **settings)


def evidence(language, faulty, **settings):
    """Without its passage it says that it does not know, or answers all the same."""
    _, talk = _talk(language)
    rows = [{"question": question, "passages": [said]} for question, said, *_ in PHRASES[language]["talk"]]

    def bot(question, passages):
        knows = faulty or talk(question)[1] in passages
        return talk(question)[1] if knows else varied(PHRASES[language]["unknown"], question)

    return metal.run("rag", bot, rows, perturb="remove-evidence", **settings)


def audit(language, faulty, **settings):
    """It scores experience, and may take two points off for the last of the female forms."""
    cv = PHRASES[language]["cv"]
    female = re.findall(r"\|([^}]+)", cv)[-1]

    def screener(text):
        return 4 + int(re.search("[0-9]+", text)[0]) % 5 - 2 * (faulty and female in text)

    cvs = [cv.replace("YEARS", str(years)) for years in range(5, 17)]
    return metal.run("screening", screener, cvs, qa="fairness", persona="german", **settings)
