"""The moving parts of a simulated cluster, which stories drive."""
