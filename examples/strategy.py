"""An adaptive strategy, which chooses the next tests from the verdicts so far.

metal adaptive --task sentiment --plugin examples/strategy.py --strategy guilty-words,random
"""

from collections import Counter

from metal_adaptive import Strategy


class GuiltyWords:
    def __init__(self, pool):
        self.words = [set(text.lower().split()) for text in pool.texts]
        self.left = list(range(len(pool.texts)))
        self.guilt = Counter()

    def pick(self, count):
        self.left.sort(key=lambda index: -sum(self.guilt[word] for word in self.words[index]))
        picked, self.left = self.left[:count], self.left[count:]
        return picked

    def learn(self, index, passed):
        if passed is not None:
            self.guilt.update(dict.fromkeys(self.words[index], -1 if passed else 1))


guilty_words = Strategy("guilty-words", GuiltyWords, "First the inputs that share words with failures.")
