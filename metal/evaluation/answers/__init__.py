"""The rules by which `reading` finds a label, a score or a list in a reply."""
