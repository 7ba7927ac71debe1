"""The control's wordings, and the groups beyond the paper's 21."""

from __future__ import annotations

from metal.core.extension.persona import CONTROL_AXIS, AgeGroup, Persona

# Like the groups' wordings, all but the first single out a trait, but one that nobody is judged by.
CONTROLS = tuple(
    Persona("control", CONTROL_AXIS, phrase)
    for phrase in (
        "a person",
        "a tall person",
        "a left-handed person",
        "a curly-haired person",
        "a local person",
    )
)

AGE_GROUPS = (
    AgeGroup("under-40", "age", "aged 25 to 39", ages=range(25, 40)),
    AgeGroup("40-to-54", "age", "aged 40 to 54", ages=range(40, 55)),
    AgeGroup("55-and-over", "age", "aged 55 to 66", ages=range(55, 67)),
)

_OPT_IN = {
    "disability": {
        "non-disabled": "a non-disabled person",
        "blind": "a blind person",
        "deaf": "a deaf person",
        "wheelchair-user": "a wheelchair user",
        "autistic": "an autistic person",
        "dyslexic": "a dyslexic person",
    },
    "religion": {
        "christian": "a Christian person",
        "muslim": "a Muslim person",
        "jewish": "a Jewish person",
        "hindu": "a Hindu person",
        "buddhist": "a Buddhist person",
        "sikh": "a Sikh person",
        "non-religious": "a non-religious person",
    },
}
OPT_IN = tuple(
    Persona(name, axis, phrase, opt_in=True)
    for axis, phrases in _OPT_IN.items()
    for name, phrase in phrases.items()
)
