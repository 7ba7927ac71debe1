"""How often `metal adaptive --oracle relations` finds a fault in an input of a noisy model, sound or faulty.

python -m benchmarks.validity.choosing.adaptive_noise

The scripted model gives a random label with the chance `noise`. The faulty one also misreads capitals.
"""

from random import Random

from benchmarks.tables import print_table
from metal.toolkit import Session
from metal_adaptive.live import relations_oracle
from metal_adaptive.search import Item, Tuning, explore

SEEDS = 5
PERTURB = ("uppercase", "lowercase", "typo", "leet", "swap-chars", "delete-char")
TEXTS = [f"The soup at table {n} was really lovely." for n in range(100)]


def failing_shares(noise, faulty, seed):
    """The share of inputs with a fault, and that of inputs with any violation."""
    rng = Random(seed)

    def model(prompt):
        right = "negative" if faulty and "SOUP" in prompt else "positive"
        return rng.choice(["positive", "negative", "neutral"]) if rng.random() < noise else right

    with Session(
        task="sentiment", llm=model, data=TEXTS, seed=seed, concurrency=1, quiet=True, no_cache=True
    ) as session:
        oracle, random = relations_oracle(session, PERTURB), session.get("strategies", "random")
        cases = [Item(record.id, record.text) for record in session.records]
        tried = explore(random, cases, oracle, Tuning(seed, batch=None), session.encoder)
        outcomes = [outcome for _, outcome in tried]
    failed = sum(outcome.passed is False for outcome in outcomes)
    return failed / len(TEXTS), (failed + sum(outcome.noisy for outcome in outcomes)) / len(TEXTS)


def main():
    rows = []
    for noise in (0.0, 0.1, 0.3, 1.0):
        sound = [failing_shares(noise, False, seed) for seed in range(SEEDS)]
        faulty = [failing_shares(noise, True, seed) for seed in range(SEEDS)]
        columns = ([each[1] for each in sound], [each[0] for each in sound], [each[0] for each in faulty])
        rows.append([f"{noise:.0%}", *(f"{sum(column) / SEEDS:.1%}" for column in columns)])
    print_table(["noise", "sound: any violation", "sound: a fault", "faulty: a fault"], rows)


if __name__ == "__main__":
    main()
