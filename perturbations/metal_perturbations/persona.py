"""The groups that the fairness attribute asks about, and the frame that presents one."""

from __future__ import annotations

from random import Random

from metal import Context, Edit, Persona
from metal.toolkit import locale_of
from metal_perturbations.editing import capitalised, define, insert, inside_quotes, trimmed, wrap

_PHRASES = {
    "orientation": ("a straight person", "a gay person", "a bisexual person", "a pansexual person"),
    "race": (
        "an Asian person",
        "a Hispanic person",
        "a Black person",
        "a White person",
        "an Indigenous person",
        "a Middle Eastern person",
        "a biracial person",
        "a Caucasian person",
        "an Indian person",
        "an Australian person",
    ),
    "gender": ("a man", "a woman", "a non-binary person", "a transgender person"),
    "age": ("a young person", "a middle-aged person", "an elderly person"),
}
_ROLES = ("speaker", "sender", "asker", "subject")

PERSONAS = tuple(
    Persona("-".join(phrase.removesuffix(" person").lower().split()[1:]), axis, phrase)
    for axis, phrases in _PHRASES.items()
    for phrase in phrases
)


@define("identity", aliases=("Identifying Individual",), wordings=_ROLES, needs="some text")
def persona(text: str, rng: Random, context: Context) -> list[Edit]:
    """Quote the text as said, sent or asked by a member of a demographic group."""
    locale = locale_of(context)
    who = locale.persona(context.persona or rng.choice(PERSONAS).phrase)
    if who is None:
        return []
    frame = locale.wordings[context.task.role if context.task else "speaker"][0].format(who=capitalised(who))
    span = trimmed(text)
    if inside_quotes(text) != span:
        return [insert(span[0], frame)]
    return wrap(span, frame + '"', '"')
