"""The HTML reports, which are self-contained."""
