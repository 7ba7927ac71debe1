"""Private: JSON and tool calls."""
