"""Private: which follow-ups each input gets."""
