"""What the edits of prose know about words."""
