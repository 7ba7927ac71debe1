"""Private: read answers, judge pairs and weigh them against noise."""
