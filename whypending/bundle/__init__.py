"""A finding's evidence as one redacted file."""
