"""Private: users' own programs: functions and URLs."""
