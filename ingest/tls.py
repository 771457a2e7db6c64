"""TLS that trusts what kubectl and Kafka's own client trust."""

import ssl
from pathlib import Path


def client_context(authority: str | Path | None) -> ssl.SSLContext:
    """Verifies servers against a PEM file, or else against the system's authorities."""
    context = ssl.create_default_context(cafile=authority)
    # Python 3.13's strict mode refuses the authorities of many older clusters.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # A cluster's CA may be an intermediate certificate, whose root is not in the kubeconfig.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
