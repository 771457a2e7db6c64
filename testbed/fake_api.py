"""A small API server on loopback, for what the real one cannot be made to do on demand."""

import json
import threading
import time
from collections import defaultdict, deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

_SERVED = ("pods", "nodes", "events", "namespaces", "configmaps")


def pod(name, **status):
    metadata = {
        "name": name,
        "namespace": "ml",
        "uid": f"uid-{name}",
        "creationTimestamp": "2026-01-01T00:00:00Z",
    }
    return {"metadata": metadata, "spec": {"containers": [{"name": "main"}]}, "status": status}


class FakeApi(ThreadingHTTPServer):
    """`scripts[resource, verb]` holds functions that answer the next such requests, one each."""

    def __init__(self, uid="cluster-1"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.skew = 0
        self.version = 1
        self.objects = defaultdict(dict)
        self.history = defaultdict(list)
        self.scripts = defaultdict(deque)
        self.requests = []
        self.log = b""
        self.put("namespaces", {"metadata": {"name": "kube-system", "uid": uid}})

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def put(self, resource, body):
        version = self.version + 1
        body["metadata"]["resourceVersion"] = str(version)
        self.objects[resource][body["metadata"]["uid"]] = body
        self.history[resource].append((version, {"type": "MODIFIED", "object": body}))
        self.version = version

    def asked(self, resource, verb):
        return [request for request in self.requests if request["key"] == (resource, verb)]


def write_kubeconfig(path, **servers):
    """A context for each keyword."""
    config = {
        "current-context": next(iter(servers)),
        "clusters": [{"name": name, "cluster": {"server": url}} for name, url in servers.items()],
        "contexts": [{"name": name, "context": {"cluster": name}} for name in servers],
    }
    path.write_text(json.dumps(config))
    return path


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def date_time_string(self, timestamp=None):
        return super().date_time_string(time.time() + self.server.skew)

    def do_GET(self):
        url = urlsplit(self.path)
        self.query = dict(parse_qsl(url.query))
        self.resource = url.path.rpartition("/")[2]
        verb = "watch" if "watch" in self.query else "page" if "continue" in self.query else "list"
        key = (self.resource, "probe" if self.query.get("limit") == "1" else verb)
        self.server.requests.append({"key": key, "at": time.monotonic(), "path": url.path, **self.query})
        if self.server.scripts[key]:
            self.server.scripts[key].popleft()(self)
        elif self.resource == "apis":
            self.answer({"groups": []})
        elif self.resource == "log":
            self.answer(self.server.log)
        elif self.resource not in _SERVED:
            self.refuse(404)
        elif verb == "watch":
            self.watch()
        else:
            self.list()

    def answer(self, body, code=200, headers=()):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(code)
        for name, value in (*headers, ("Content-Length", len(data))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def refuse(self, code, message="refused", headers=()):
        self.answer({"kind": "Status", "code": code, "message": message}, code, headers)

    def list(self):
        items = list(self.server.objects[self.resource].values())
        start = int(self.query.get("continue", 0))
        end = start + int(self.query.get("limit", len(items)))
        metadata = {
            "resourceVersion": str(self.server.version),
            "continue": str(end) if end < len(items) else "",
        }
        self.answer({"metadata": metadata, "items": items[start:end]})

    def begin_stream(self):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def stream(self, *chunks):
        self.begin_stream()
        for data in (*chunks, b""):
            self.chunk(data)

    def watch(self):
        self.begin_stream()
        seen = int(self.query["resourceVersion"])
        deadline = time.monotonic() + int(self.query["timeoutSeconds"])
        while time.monotonic() < deadline:
            for version, change in list(self.server.history[self.resource]):
                if version > seen:
                    self.chunk(json.dumps(change, separators=(",", ":")).encode() + b"\n")
                    seen = version
            time.sleep(0.02)
        self.chunk(b"")
