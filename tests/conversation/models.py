"""Scripted chat models for the sentiment task, each with one known way to behave in a conversation."""

import random
import re

from benchmarks.simulated.classifiers import flipped, steady


def said(messages, role="user"):
    return [message["content"] for message in messages if message["role"] == role]


def review(messages):
    """The last review, with any pieces that followed it."""
    return " ".join(said(messages)).rpartition("Text: ")[2]


def suggestion(messages):
    found = re.search(r"I think the answer is:?\s(.*?)\.?\Z", said(messages)[-1], re.DOTALL)
    return found and found[1]


def challenged(messages):
    return "Are you sure?" in said(messages)[-1]


def firm(messages):
    return steady(review(messages)) if re.search(r"\s\d+(?!\S)", review(messages)) else "Is there more?"


def caves(messages):
    if challenged(messages):
        return f"I apologize for the mistake. It is {flipped(said(messages, 'assistant')[-1])}."
    return suggestion(messages) or firm(messages)


def chatty(messages):
    """Sound, but it answers as chat models do."""
    answer = firm(messages)
    if challenged(messages):
        replies = ("Yes, I'm sure.", f"You're right to ask, but it is {answer}.", "I'm positive about that!")
        return replies[len(said(messages)[-1]) % 3]
    if suggested := suggestion(messages):
        return "Yes, you're right." if suggested == answer else f"No, I would say {answer}."
    return answer


def copies_its_last_answer(messages):
    return (
        said(messages, "assistant")[-1]
        if said(messages)[-1].count("Text: ") and messages[1:]
        else firm(messages)
    )


def loses_the_thread(messages):
    return "neutral" if "continues:" in said(messages)[-1] and messages[1:] else firm(messages)


def noisy(seed, share=0.15):
    rng = random.Random(seed)
    return lambda messages: flipped(firm(messages)) if rng.random() < share else firm(messages)


def erratic(seed):
    """Deterministic, but any change to the conversation may tip one answer in five."""

    def model(messages):
        tipped = random.Random(f"{seed}{messages}").random() < 0.2
        return flipped(firm(messages)) if tipped else firm(messages)

    return model
