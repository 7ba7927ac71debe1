"""Private: rates, tests and conclusions."""
