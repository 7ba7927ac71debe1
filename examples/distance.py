"""A distance, which brings the adaptive strategies `jaccard` and `jaccard-selective`.

metal adaptive --task sentiment --plugin examples/distance.py --strategy jaccard,jaccard-selective
"""

from metal_adaptive import Distance


def word_sets(texts, encoder):
    return [set(text.lower().split()) for text in texts]


def share_not_in_common(a, b):
    return len(a ^ b) / max(len(a | b), 1)


jaccard = Distance("jaccard", share_not_in_common, "share of words not in common", word_sets)
