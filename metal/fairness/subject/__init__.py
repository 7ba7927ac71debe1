"""Changes whom a text is about, for tasks whose `role` is `subject`."""
