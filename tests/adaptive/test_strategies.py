import zlib
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metal
from metal_adaptive import Distance, Pool, Strategy
from metal_adaptive.measures import apfd
from metal_adaptive.ordering import learning, tsdm
from metal_adaptive.ordering.features import featurise
from metal_adaptive.ordering.strategies import AUTO, FixedOrder, built_in, strategies_of
from metal_adaptive.replay import Recording
from metal_adaptive.search import Item, Outcome, Tuning, explore

NUMBER_LINE = Distance("line", lambda a, b: abs(float(a) - float(b)))
WORDS = [f"{a}{b}{c}" for a in "bdgkmprst" for b in "aeiou" for c in ("ll", "nt", "sh")]
each_strategy = pytest.mark.parametrize("strategy", built_in(), ids=lambda strategy: strategy.name)


def encoder(texts):
    angles = np.array([zlib.crc32(text.encode(errors="replace")) for text in texts], float)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def order(strategy, texts, passed, **tuning):
    recording = Recording([Item(str(n), text) for n, text in enumerate(texts)], [Outcome(p) for p in passed])
    return [index for index, _ in explore(strategy, recording.cases, recording, Tuning(**tuning), encoder)]


def sentences(count, seed=0):
    rng = Random(seed)
    return [" ".join(rng.choices(WORDS, k=rng.randint(5, 9))) for _ in range(count)]


@each_strategy
@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    tests=st.lists(
        st.tuples(st.text(st.characters(), max_size=12), st.sampled_from([True, False, None])), min_size=1
    ),
    batch=st.integers(1, 5),
)
def test_every_test_is_run_exactly_once(strategy, tests, batch):
    texts, passed = zip(*tests, strict=True)
    assert sorted(order(strategy, texts, passed, batch=batch)) == list(range(len(tests)))


@each_strategy
def test_the_order_depends_on_the_seed_and_not_on_the_file(strategy):
    texts = sentences(40)
    passed = [n >= 20 for n in range(40)]
    forwards = order(strategy, texts, passed, seed=3)
    assert [39 - index for index in order(strategy, texts[::-1], passed[::-1], seed=3)] == forwards
    assert order(strategy, texts, passed, seed=4) != forwards


@each_strategy
def test_verdicts_of_unrun_tests_change_nothing(strategy):
    texts = sentences(40)
    passed = [n % 3 > 0 for n in range(40)]
    first = order(strategy, texts, passed)
    flipped = [verdict == (index in first[:15]) for index, verdict in enumerate(passed)]
    assert order(strategy, texts, flipped)[:16] == first[:16]


@pytest.mark.parametrize("selective", [False, True])
@pytest.mark.parametrize("batch", [1, 4])
def test_each_pick_is_the_farthest_from_the_reference_set(selective, batch):
    rng = Random(1)
    points = [rng.random() for _ in range(50)]
    passed = [rng.random() < 0.6 for _ in points]
    strategy = strategies_of(NUMBER_LINE)[selective]
    picks = order(strategy, list(map(str, points)), passed, candidates=None, batch=batch)
    for step, pick in enumerate(picks):
        judged = picks[: step - step % batch]
        references = [i for i in picks[:step] if not selective or passed[i] or i not in judged]
        if references:
            assert pick == max(
                picks[step:], key=lambda i: min(abs(points[i] - points[j]) for j in references)
            )


def test_only_sampled_tests_are_compared():
    represented = []
    distance = Distance("line", lambda a, b: abs(a - b), represent=lambda new, _: [*map(float, new)])
    counting = Distance(
        "line",
        distance.between,
        represent=lambda new, e: represented.extend(new) or distance.represent(new, e),
    )
    texts = [str(n) for n in range(5000)]
    order(strategies_of(counting)[0], texts, [True] * 5000, budget=20, candidates=1)
    assert not represented
    order(strategies_of(counting)[0], texts, [True] * 5000, budget=20, candidates=5)
    assert 80 < len(represented) == len(set(represented)) <= 96


@pytest.mark.parametrize("picks", [[0, 0], [7], [-1], [], ["0"]])
def test_a_strategy_that_picks_badly_is_named(picks):
    with pytest.raises(metal.MetalError, match=r"'mine' (picked|failed: TypeError)"):
        order(Strategy("mine", lambda pool: FixedOrder(picks)), ["a", "b"], [True, True])


def test_tsdm_removes_the_member_that_leaves_the_most():
    texts = sentences(12)
    ranked = tsdm.diameter_order(texts)

    def size(members):
        return len(zlib.compress("".join(texts[index] for index in sorted(members)).encode(), 6))

    assert size(ranked[:1]) >= size(ranked[1:2])
    for kept in range(2, 12):
        members = set(ranked[: kept + 1])
        assert size(ranked[:kept]) == max(size(members - {index}) for index in members)


def test_tsdm_sees_copies_beyond_the_window_of_zlib():
    distinct = [Random(n).randbytes(500).hex() for n in range(40)]
    texts = distinct + distinct[:8]
    assert len({texts[index] for index in tsdm.diameter_order(texts)[:40]}) == 40


def test_tsdm_refuses_a_pool_that_would_take_hours():
    with pytest.raises(metal.MetalError, match="--limit"):
        tsdm.diameter_order(["x" * 100] * 10_000)


@pytest.mark.parametrize("batch", [1, 8])
@pytest.mark.parametrize(
    "fails",
    [lambda text: "sa" in text, lambda text: len(text) < 30, lambda text: text.count("sh") > 2],
    ids=["substring", "short", "count"],
)
def test_auto_learns_what_fails(fails, batch):
    texts = sentences(200)
    picks = order(AUTO, texts, [not fails(text) for text in texts], batch=batch)
    assert apfd([fails(texts[index]) for index in picks]) > 0.66


def test_auto_learns_in_a_script_without_spaces():
    rng = Random(0)
    texts = ["".join(rng.choices("電池長持店面很好吃家的这我他是不在有人中大", k=8)) for _ in range(200)]
    picks = order(AUTO, texts, ["電" not in text for text in texts])
    assert apfd(["電" in texts[index] for index in picks]) > 0.7


def test_auto_gains_nothing_from_random_verdicts():
    texts, scores = sentences(120), []
    for seed in range(12):
        failed = [Random(f"{seed} {n}").random() < 0.5 for n in range(120)]
        scores.append(apfd([failed[i] for i in order(AUTO, texts, [not f for f in failed], seed=seed)]))
    assert np.mean(scores) == pytest.approx(0.5, abs=0.025)


def test_auto_searches_beyond_its_shortlist(monkeypatch):
    monkeypatch.setattr(learning, "_SHORTLIST", 64)
    texts = [text + " zebra" * (n % 25 == 0) for n, text in enumerate(sentences(2500))]
    picks = order(AUTO, texts, ["zebra" not in text for text in texts], budget=160, batch=7)
    assert len(set(picks)) == 160
    assert sum("zebra" in texts[index] for index in picks) > 80


def test_both_forms_of_the_posterior_are_the_exact_one():
    texts = tuple(sentences(30))
    search = learning.LearningSearch(Pool(texts, Random(0), encoder))
    run = search.pick(12)
    for index in run:
        search.learn(index, index % 2 == 0)
    rest = [index for index in range(30) if index not in run]
    rows = search._rows(np.arange(30))
    kernel = rows @ rows.T
    gain = np.linalg.solve(kernel[run][:, run] + np.eye(12), kernel[run][:, rest]).T
    mean = search._hunch[rest] + gain @ (np.where(np.array(run) % 2, 1, -1) - search._hunch[run])
    variance = (kernel[rest][:, rest] - gain @ kernel[run][:, rest]).diagonal()
    assert search._shortlist._mean[rest] == pytest.approx(mean)
    assert search._shortlist._variance[rest] == pytest.approx(variance)
    search._draw_shortlist()
    assert search._shortlist._mean == pytest.approx(mean, abs=1e-5)
    assert search._shortlist._variance == pytest.approx(variance)


def test_texts_beyond_the_sample_get_the_same_features():
    texts = sentences(2048)
    rows = featurise([*texts, *texts[:300]])
    assert np.allclose(rows[2048:], rows[:300], atol=1e-5)
    assert np.mean(np.sum(rows**2, axis=1)) == pytest.approx(1, abs=0.2)
