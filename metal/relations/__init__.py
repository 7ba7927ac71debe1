"""Private: the built-in metamorphic relations and quality attributes."""
