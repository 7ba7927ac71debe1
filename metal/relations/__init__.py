"""Private: the built-in metamorphic relations."""
