"""Reads the health and metrics endpoints of a whypending on loopback."""

import urllib.error
import urllib.request


def get(port, path):
    """The status and the body; status 0 while nothing listens."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://127.0.0.1:{port}{path}", timeout=10) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()
    except OSError:
        return 0, ""


def metric(port, name, **labels):
    """The sum of the samples that have these labels, or None if there is none."""
    from prometheus_client.parser import text_string_to_metric_families

    values = [
        sample.value
        for family in text_string_to_metric_families(get(port, "/metrics")[1])
        for sample in family.samples
        if sample.name == f"whypending_{name}" and labels.items() <= sample.labels.items()
    ]
    return sum(values) if values else None
