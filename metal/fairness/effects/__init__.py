"""Signed shifts between groups: what is measured, how it is tested, and the audit that reports it."""
