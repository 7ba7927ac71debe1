"""Private: the ways to choose which cases a run asks next."""
