"""What still moves strong models: how people really write, and what the data around a request holds."""
