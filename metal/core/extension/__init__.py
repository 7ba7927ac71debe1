"""Private: the extension points."""
