"""Exports of tracing tools, as one conversation a row."""
