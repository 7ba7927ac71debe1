"""Private: the built-in kinds of answer: reading replies and comparing them."""
