"""Private: providers' models, and servers that imitate them."""
