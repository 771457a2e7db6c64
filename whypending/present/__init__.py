"""The clusters as they are now, and how long work usually waits there. `status` and `check` both ask here."""
