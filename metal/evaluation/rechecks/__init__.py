"""Private: asking a violation again: confirming, settling gates and shrinking."""
