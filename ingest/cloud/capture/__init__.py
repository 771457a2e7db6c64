"""Asks the cloud about machines that did not join, before they are deleted.

Imported only if that is enabled.
"""
