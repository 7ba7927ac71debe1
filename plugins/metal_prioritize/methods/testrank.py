"""TestRank (Li et al. 2021): a graph network learns where wrong answers lie from labelled inputs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from metal_prioritize.methods.needs import lacks_classes, lacks_texts
from metal_prioritize.methods.neighbours import nearest
from metal_prioritize.methods.network import (
    Adam,
    Array,
    Dropout,
    LayerNorm,
    Linear,
    Relu,
    Sequential,
    Sgd,
    cross_entropy,
)
from metal_prioritize.prioritizer import Pool, Prioritizer

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from metal_prioritize.prioritizer import Flags, Floats, Indices, Vectors

_WIDTH = 32
_VALIDATION_SHARE = 0.2
_BATCH = 128


class TestRank(Prioritizer):
    """A graph network over similar inputs, trained on --train or on the labels handed back."""

    __test__ = False
    name = "testrank"
    neighbours = 100
    graph_epochs = 450
    classifier_epochs = 150

    def obstacle(self, pool: Pool) -> str | None:
        if missing := lacks_classes(pool) or lacks_texts(pool):
            return missing
        source, rows, faults = _labelled(pool)
        if not len(rows):
            return "it needs labelled inputs to learn from: add --train FILE or --labels SHEET"
        if faults.all() or not faults.any():
            outcome = "wrong" if faults[0] else "right"
            return f"it must learn from both outcomes, and the model is {outcome} on every labelled input"
        return lacks_texts(source)

    def score(self, pool: Pool) -> Floats:
        rng = np.random.default_rng(pool.seed % 2**64)
        source, rows, faults = _labelled(pool)
        count = len(rows)
        nodes = np.vstack([source.embeddings[rows], pool.embeddings])
        adjacency = normalised_adjacency(nodes, count, self.neighbours)
        training, validation = _class_weights(faults, rng)

        # No edge leaves an unlabelled node, so the labelled corner of the graph trains alone.
        network = GraphNetwork(nodes.shape[1], rng)
        network.connect(adjacency[:count, :count])
        optimiser = Adam(network.parameters, rate=0.001)
        for _ in range(self.graph_epochs):
            network.backward(cross_entropy(network.forward(nodes[:count], rng), faults, training)[1])
            optimiser.step()

        network.connect(adjacency)
        probabilities = np.vstack([source.probabilities[rows], pool.probabilities])
        features = np.column_stack([network.body.forward(nodes), probabilities.max(axis=1), probabilities])
        classifier = self._classifier(features[:count], faults, training, validation, rng)
        logits = classifier.forward(features[count:])
        fault_probability: Floats = np.exp(logits[:, 1] - np.logaddexp(logits[:, 0], logits[:, 1]))
        return fault_probability

    def _classifier(
        self, features: Array, faults: Indices, training: Floats, validation: Floats, rng: np.random.Generator
    ) -> Sequential:
        """A one-layer perceptron, as it stood after the epoch with the least validation loss."""
        width = features.shape[1]
        classifier = Sequential(Linear(width, width, rng), Relu(), Linear(width, 2, rng))
        optimiser = Sgd(classifier.parameters, rate=0.01, momentum=0.9)
        least, best = np.inf, [parameter.value for parameter in classifier.parameters]
        for _ in range(self.classifier_epochs):
            shuffled = rng.permutation(np.flatnonzero(training))
            for batch in np.split(shuffled, range(_BATCH, len(shuffled), _BATCH)):
                logits = classifier.forward(features[batch])
                classifier.backward(cross_entropy(logits, faults[batch], training[batch])[1])
                optimiser.step()
            loss, _ = cross_entropy(classifier.forward(features), faults, validation)
            if loss < least:
                least, best = loss, [parameter.value.copy() for parameter in classifier.parameters]
        for parameter, value in zip(classifier.parameters, best, strict=True):
            parameter.value = value
        return classifier


class GraphNetwork(Sequential):
    """Three graph convolutions, which are the `body`, and a head that tells faults from the rest."""

    def __init__(self, inputs: int, rng: np.random.Generator) -> None:
        first, second, third = self._convolutions = [Linear(n, _WIDTH, rng) for n in (inputs, _WIDTH, _WIDTH)]
        self.body = Sequential(
            *(first, Relu(), Dropout(0.2), LayerNorm(_WIDTH)),
            *(second, Relu(), Dropout(0.2), LayerNorm(_WIDTH)),
            third,
        )
        head = (Linear(_WIDTH, _WIDTH, rng), Dropout(0.25), Linear(_WIDTH, 2, rng))
        super().__init__(self.body, Relu(), Dropout(0.2), *head)

    def connect(self, adjacency: csr_array[Any]) -> None:
        for convolution in self._convolutions:
            convolution.adjacency = adjacency


def normalised_adjacency(nodes: Vectors, labelled: int, neighbours: int) -> csr_array[Any]:
    """D^-1/2 (A + I) D^-1/2, where each node's row of A holds its nearest labelled nodes."""
    from scipy.sparse import csr_array

    senders, similarities = nearest(nodes, nodes[:labelled], neighbours)
    senders = np.column_stack([senders, np.arange(len(nodes))])
    weights = np.column_stack([similarities.clip(min=0), np.ones(len(nodes), dtype=np.float32)])
    scale = weights.sum(axis=1) ** -0.5
    weights *= scale[:, None] * scale[senders]
    row_starts = np.arange(len(nodes) + 1) * senders.shape[1]
    return csr_array((weights.ravel(), senders.ravel(), row_starts), shape=(len(nodes), len(nodes)))


def _labelled(pool: Pool) -> tuple[Pool, Indices, Indices]:
    """Where the labelled inputs are, their rows, and 1 for each fault among them."""
    source = pool if pool.training is None else pool.training
    rows = np.array(sorted(source.known), dtype=np.intp)
    faults: Flags = source.predicted[rows] != np.array([source.known[row] for row in rows.tolist()])
    return source, rows, faults.astype(np.intp)


def _class_weights(faults: Indices, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Inverse-frequency weights for training and for validation; a row counts in one of them."""
    training, validation = np.zeros((2, len(faults)))
    for outcome in (0, 1):
        rows = rng.permutation(np.flatnonzero(faults == outcome))
        held_out, kept = np.split(rows, [round(len(rows) * _VALIDATION_SHARE)])
        training[kept] = 1 / len(kept)
        # An outcome too rare to spare a row is validated on its training rows.
        checked = held_out if len(held_out) else kept
        validation[checked] = 1 / len(checked)
    return training, validation
