"""Private: the only stage that calls a model: schedule, retry, cache and budget."""
