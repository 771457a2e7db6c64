"""Why Kubernetes pods sit in Pending. The public API is `whypending.api`."""
