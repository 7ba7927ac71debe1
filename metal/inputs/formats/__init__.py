"""Private: from a file's bytes to a table."""
