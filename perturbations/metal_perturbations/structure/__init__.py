"""Perturbations of a whole input: its lists, tools, turns and prompt, with the relations that they name."""
