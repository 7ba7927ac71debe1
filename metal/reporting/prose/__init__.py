"""Private: a run's findings in sentences."""
