"""Edits of programs."""
