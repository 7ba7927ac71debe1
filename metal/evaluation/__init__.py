"""Private: judge pairs and test their rates against noise."""
