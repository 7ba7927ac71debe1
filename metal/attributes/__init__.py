"""Private: the built-in quality attributes."""
