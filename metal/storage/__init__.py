"""Private: what METAL keeps on disk: run folders, suites and the reply cache."""
