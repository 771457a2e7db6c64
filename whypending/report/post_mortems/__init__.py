"""What happened in one incident, or in a stretch of time."""
