"""Private: the ways to run a network on a batch."""
