"""What keeps running: `run`, `watch`, `analyze` and `serve`."""
