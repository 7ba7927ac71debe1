"""The ways to choose the next test, and the distances and features that they rest on."""
