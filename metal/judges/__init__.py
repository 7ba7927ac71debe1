"""Private: the judges of free text."""
