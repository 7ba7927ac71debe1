"""Private: CSV, terminal, HTML and JUnit output."""
