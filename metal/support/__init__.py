"""Private: helpers that know nothing of METAL's own values."""
