"""A loopback stand-in for the parts of Grafana's HTTP API that a push uses."""

import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "made-up-token"
_COLLECTIONS = {
    "/datasources/uid": "datasources",
    "/datasources": "datasources",
    "/folders": "folders",
    "/v1/provisioning/alert-rules": "rules",
}


class Stub:
    """`answers` overrides the reply to a request, given as `"POST /folders"`."""

    def __init__(self, prefix):
        self.prefix = prefix
        self.url = None
        self.objects = {"datasources": {}, "folders": {}, "dashboards": {}, "rules": {}}
        self.passwords = {}
        self.writes = []
        self.answers = {}

    def answer(self, method, path, headers, body):
        if not path.startswith(f"{self.prefix}/api/"):
            return 404, "<html>Not found</html>"
        path = path.removeprefix(f"{self.prefix}/api")
        if f"{method} {path}" in self.answers:
            return self.answers[f"{method} {path}"]
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"message": "Invalid API key"}
        if path == "/frontend/settings":
            return 200, {"buildInfo": {"version": "13.3.1"}}
        if method == "GET":
            return self._read(path)
        self.writes.append((method, path, headers["X-Disable-Provenance"]))
        return self._save_dashboard(body) if path == "/dashboards/db" else self._save(method, path, body)

    def _read(self, path):
        collection, _, uid = path.removesuffix("/health").rpartition("/")
        found = self.objects[_COLLECTIONS[collection]].get(uid)
        if found is None:
            return 404, {"message": "not found"}
        return 200, {"status": "OK"} if path.endswith("/health") else found

    def _save(self, method, path, body):
        kind = _COLLECTIONS[path if method == "POST" else path.rpartition("/")[0]]
        if (body["uid"] in self.objects[kind]) == (method == "POST"):
            return (
                (409, {"message": "exists already"}) if method == "POST" else (404, {"message": "not found"})
            )
        if kind == "rules" and body["folderUID"] not in self.objects["folders"]:
            return 400, {"message": "folder does not exist"}
        # Secrets are never read back, and stay as they are unless they are sent again.
        if secrets := body.pop("secureJsonData", None):
            self.passwords[body["uid"]] = secrets["password"]
        self.objects[kind][body["uid"]] = body
        return 200, body

    def _save_dashboard(self, body):
        uid = body["dashboard"]["uid"]
        if body["folderUid"] not in self.objects["folders"]:
            return 400, {"message": "folder not found"}
        if uid in self.objects["dashboards"] and not body.get("overwrite"):
            return 412, {"message": "The dashboard has been changed by someone else"}
        self.objects["dashboards"][uid] = body["dashboard"]
        return 200, {"status": "success", "uid": uid}


class _Handler(BaseHTTPRequestHandler):
    def _reply(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        status, answer = self.server.stub.answer(self.command, self.path, self.headers, body)
        is_page = isinstance(answer, str)
        content = (answer if is_page else json.dumps(answer)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if is_page else "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = _reply

    def log_message(self, *_):
        pass


@contextmanager
def grafana_stub(prefix="", certificate=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.stub = Stub(prefix)
        server.stub.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}{prefix}"
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server.stub
        finally:
            server.shutdown()
            thread.join()
