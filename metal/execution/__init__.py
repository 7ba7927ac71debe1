"""Private: plan, schedule, retry and cache model calls."""
