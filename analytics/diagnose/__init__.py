"""The rules: plain functions that decide a cause from evidence, and say why. No frames, no store.

`docs/diagnosis.md` is made from the lists of rules here and their docstrings.
"""
