"""Private: what each command does, from inputs to reports, without the command line."""
