"""Private: one file a command."""
