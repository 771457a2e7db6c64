"""A stand-in for a kubelet on loopback, from which the real API server fetches containers' logs."""

import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from testbed.control_plane import timestamp


@contextmanager
def serving_logs(plane, node, log):
    """Every container on the node has this log, for the length of the block."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(log.encode())))
            self.end_headers()
            self.wfile.write(log.encode())

        def log_message(self, *_):
            pass

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.certificate, plane.key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}},
        }
        plane.request("PATCH", f"/api/v1/nodes/{node}/status", {"status": status})
        try:
            yield
        finally:
            server.shutdown()


def crash(plane, namespace, pod, message=None):
    """Reports, as a kubelet would, that the container `main` keeps exiting."""
    ended = {"exitCode": 1, "reason": "Error", "message": message}
    container = {
        "ready": False,
        "restartCount": 3,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": ended | {"startedAt": timestamp(), "finishedAt": timestamp()}},
    }
    _report(plane, namespace, pod, container, phase="Running")


def run(plane, namespace, pod):
    """Reports that the pod runs and is ready."""
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": timestamp()}
    container = {"ready": True, "state": {"running": {"startedAt": timestamp()}}}
    _report(plane, namespace, pod, container, phase="Running", conditions=[ready])


def hold(plane, namespace, pod, reason, message):
    """Reports that the container `main` cannot start."""
    container = {"ready": False, "state": {"waiting": {"reason": reason, "message": message}}}
    _report(plane, namespace, pod, container)


def _report(plane, namespace, pod, container, **status):
    usual = {"name": "main", "image": "example.com/train:1", "imageID": "", "restartCount": 0}
    status["containerStatuses"] = [usual | container]
    plane.request("PATCH", f"/api/v1/namespaces/{namespace}/pods/{pod}/status", {"status": status})
