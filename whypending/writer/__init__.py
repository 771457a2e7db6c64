"""The one writer: a batch, history and retention."""
