"""The one mapping from what providers, frameworks and logs call a message to METAL's own."""
