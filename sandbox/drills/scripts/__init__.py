"""What each drill does, by subject. A script submits the runs, and causes and ends the faults."""
