import numpy as np
import pytest

from metal_prioritize.measures import auroc
from metal_prioritize.methods import network
from metal_prioritize.methods.testrank import GraphNetwork, TestRank, normalised_adjacency
from tests.prioritize.helpers import pool_of


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    nodes = unit(rng.normal(size=(12, 5)))
    targets, weights = rng.integers(2, size=12), rng.random(12)
    model = GraphNetwork(5, rng)
    model.connect(normalised_adjacency(nodes, 8, 3))

    def loss():
        return network.cross_entropy(model.forward(nodes, np.random.default_rng(1)), targets, weights)

    model.backward(loss()[1])
    assert len(model.parameters) == 14
    for parameter in model.parameters:
        step = 1e-7 * rng.normal(size=parameter.value.shape)
        parameter.value += step
        above = loss()[0]
        parameter.value -= 2 * step
        below = loss()[0]
        parameter.value += step
        assert (above - below) / 2 == pytest.approx((parameter.gradient * step).sum(), rel=1e-4, abs=1e-14)


@pytest.mark.parametrize("name", ["Adam", "SGD"])
def test_optimisers_step_as_torch_does(name):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    ours = network.Parameter(rng.normal(size=4))
    theirs = torch.tensor(ours.value, requires_grad=True)
    momentum = {"momentum": 0.9} if name == "SGD" else {}
    optimiser = getattr(network, name.title())([ours], 0.01, **momentum)
    reference = getattr(torch.optim, name)([theirs], 0.01, weight_decay=0.0005, **momentum)
    for gradient in rng.normal(size=(5, 4)):
        ours.gradient, theirs.grad = gradient, torch.tensor(gradient)
        optimiser.step()
        reference.step()
    assert ours.value == pytest.approx(theirs.detach().numpy(), abs=1e-12)


def test_edges_come_only_from_the_nearest_labelled_nodes():
    nodes = unit(np.array([[1, 0], [1, 1], [-1, 0.1], [1, 0.2], [1, 0.21]]))
    weights = np.eye(5)
    for node, senders in enumerate([(1, 2), (0, 2), (0, 1), (0, 1), (0, 1)]):
        weights[node, senders] = (nodes[list(senders)] @ nodes[node]).clip(min=0)
    scale = np.diag(weights.sum(axis=1) ** -0.5)
    assert normalised_adjacency(nodes, 3, 2).toarray() == pytest.approx(scale @ weights @ scale, abs=1e-6)


def topical_pool(size, seed):
    """The model is wrong on one topic in four, and its confidence does not show it."""
    rng = np.random.default_rng(seed)
    topics = rng.integers(4, size=size)
    embeddings = unit(np.eye(16)[topics] + 0.2 * rng.normal(size=(size, 16))).astype(np.float32)
    top = rng.uniform(0.6, 0.99, size)
    more = {"texts": [""] * size, "encoder": lambda texts: embeddings}
    return np.column_stack([top, 1 - top]), more, (topics == 0).astype(int)


def test_it_finds_faults_that_only_the_texts_reveal():
    vectors, more, truth = topical_pool(80, seed=1)
    training = pool_of(vectors, known=dict(enumerate(truth)), **more)
    vectors, more, truth = topical_pool(200, seed=2)
    order, _ = TestRank().rank(pool_of(vectors, training=training, **more))
    assert auroc(truth[order] == 1, np.arange(len(order), dtype=float)) > 0.9


@pytest.mark.parametrize(("known", "reason"), [({}, "--train"), ({0: 0, 1: 0}, "right"), ({0: 1}, "wrong")])
def test_it_refuses_to_learn_from_one_outcome(known, reason):
    vectors, more, _ = topical_pool(5, seed=0)
    assert reason in TestRank().obstacle(pool_of(vectors, known=known, **more))


def test_one_label_of_each_outcome_is_enough():
    vectors, more, _ = topical_pool(5, seed=0)
    assert np.isfinite(TestRank().score(pool_of(vectors, known={0: 0, 1: 1}, **more))).all()
