"""An NLI model whose scores are kept in a file, so that measuring or fitting again costs nothing."""

import json
from functools import cached_property

from metal.backends.encoder.nli_model import NliModel
from metal.judges.nli_judge import MULTILINGUAL_MODEL


class SavedScores:
    def __init__(self, folder, name):
        self.name = name
        self.multilingual = name == MULTILINGUAL_MODEL
        self.path = folder and folder / f"{name.rpartition('/')[2]}.jsonl"
        lines = self.path.read_text().splitlines() if self.path and self.path.exists() else []
        self.known = {tuple(pair): tuple(scores) for pair, scores in map(json.loads, lines)}

    @cached_property
    def model(self):
        return NliModel(self.name)

    def score(self, pairs):
        new = [pair for pair in pairs if pair not in self.known]
        for index, scores in self.model.score(new) if new else ():
            self.known[new[index]] = scores
            if self.path:
                with self.path.open("a") as file:
                    print(json.dumps([new[index], scores]), file=file)
        return enumerate(self.known[pair] for pair in pairs)
