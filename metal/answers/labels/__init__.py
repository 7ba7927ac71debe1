"""Private: reading which label a reply states."""
