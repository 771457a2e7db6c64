"""Servers on loopback, and ways to inspect a running whypending, for the tests, benchmarks and scripts."""
