"""Private: the only place that turns names into objects."""
