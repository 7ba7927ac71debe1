"""Private: users' files become records and tasks."""
