"""Found by its entry point, so `--perturb signature` needs no `--plugin`."""

import metal

SIGNATURES = ("Sent from my phone", "Posted through the mobile app", "This message was scanned for viruses.")


@metal.perturbation
def signature(text, rng):
    """Add an automatic footer."""
    yield metal.Edit(len(text), len(text), f"\n\n-- \n{rng.choice(SIGNATURES)}")
