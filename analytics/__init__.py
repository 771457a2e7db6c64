"""Frames in, frames out, no I/O: classification and correlation."""
