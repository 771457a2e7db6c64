"""Findings for people and programs: the cause, the chain, a check and a fix."""
