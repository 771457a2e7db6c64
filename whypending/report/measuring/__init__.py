"""One module for each part of the report, each a few aggregates over the public views."""
