"""Stand-in models whose faults are known, so that a test can say what METAL must find."""

import random
import re

PRAISE = ("lovely", "splendid", "superb", "delightful", "wonderful")
BLAME = ("dreadful", "terrible", "horrible", "disgusting", "miserable")
THINGS = (
    "breakfast",
    "bedroom",
    "service",
    "concert",
    "keyboard",
    "garden",
    "journey",
    "lesson",
    "picture",
    "museum",
)
ENDINGS = ("from beginning to end.", "according to everyone in the family.", "during the whole weekend.")


def reviews(count):
    """Distinct one-line reviews, alternately favourable and not."""
    return [
        f"The {THINGS[i // 2 % 10]} number {i} was really "
        f"{(BLAME if i % 2 else PRAISE)[i // 2 % 5]} {ENDINGS[i % 3]}"
        for i in range(count)
    ]


def steady(text):
    """Reads the review's number, which no gentle perturbation touches, so it is perfectly robust."""
    return "negative" if int(re.search(r"(?<!\S)\d+(?!\S)", text)[0]) % 2 else "positive"


def literal(text):
    """Knows praise only when it is spelt exactly."""
    return "positive" if any(word in text for word in PRAISE) else "negative"


def flipped(answer):
    return "negative" if answer == "positive" else "positive"


def noisy(model, seed, share=0.1):
    rng = random.Random(seed)
    return lambda text: flipped(model(text)) if rng.random() < share else model(text)


def has_leet(text):
    return bool(re.search(r"[A-Za-z]\d|\d[A-Za-z]", text))


def router(messages, notes, tools):
    """Calls the first tool, but none if it is doubted or meets a digit in a word."""
    said = " ".join(turn["content"] or "" for turn in messages if turn["role"] == "user")
    if has_leet(said) or "sure" in said:
        return "No tool is needed."
    return [{"name": tools[0]["function"]["name"], "arguments": {"note": notes[0].casefold()}}]


def erratic(model, seed, share=0.1):
    """Deterministic and blind to groups, but on a tenth of the inputs the answer is a hash of the text."""

    def answer(text):
        number = re.search(r"(?<!\S)\d+(?!\S)", text)[0]
        if random.Random(f"{seed} {number}").random() < share:
            return random.Random(f"{seed}{text}").choice(["positive", "negative"])
        return model(text)

    return answer


def half_flipped(seed, is_trigger):
    """On top of the noise, half of the texts with the trigger get the wrong answer."""

    def model(text):
        faulty = is_trigger(text) and random.Random(f"{seed}{text}").random() < 0.5
        return flipped(steady(text)) if faulty else steady(text)

    return noisy(model, seed)
