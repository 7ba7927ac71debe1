"""Private: groups, rewritten subjects, shifts and the audit."""
