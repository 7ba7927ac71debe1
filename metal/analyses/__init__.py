"""Private: what a run's cases show beyond their violation rates."""
