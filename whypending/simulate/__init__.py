"""Seeded, simulated fleets with known causes."""
