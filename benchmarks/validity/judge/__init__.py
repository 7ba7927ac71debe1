"""How often a judge of free text is right, and what the default one is fitted to."""
