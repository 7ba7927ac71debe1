"""Agents: their tools, the world that METAL gives them, and how two runs are compared."""
