"""Private: the extension points, and the values that flow between the stages."""
