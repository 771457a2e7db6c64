"""TLS and SASL against a real broker, rightly and wrongly set."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from testbed.certificates import write_certificate
from tests.delivery.support import consume, pods, produce, settings_for
from whypending.ingest.kafka import check_broker
from whypending.model.errors import KafkaError

pytestmark = pytest.mark.servers


def unsigned_token():
    claims = {"sub": "watcher", "iat": int(time.time()) - 5, "exp": int(time.time()) + 600}
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims))
    return "".join(f"{part.decode().rstrip('=')}." for part in parts)


def assert_works(settings):
    produce(settings, pods(2))
    assert consume(settings)[0] == pods(2)


def sasl(broker, mechanism, **changes):
    login = {"username": broker.username, "password": broker.password}
    return settings_for(broker, brokers=broker.sasl_address, sasl_mechanism=mechanism, **login | changes)


def tls(broker, **changes):
    files = {"ca_file": broker.certificate, "cert_file": broker.certificate, "key_file": broker.key}
    files = {name: str(path) for name, path in files.items()}
    return settings_for(broker, **{"brokers": broker.tls_address, **files} | changes)


def test_tls_with_a_client_certificate(broker):
    assert_works(tls(broker))


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_sasl_with_a_password(broker, mechanism):
    assert_works(sasl(broker, mechanism))


def test_oauth_token_from_a_file(broker, tmp_path):
    (tmp_path / "token").write_text(unsigned_token() + "\n")
    assert_works(sasl(broker, "OAUTHBEARER", oauth_token_file=str(tmp_path / "token")))


def test_oauth_token_by_client_credentials(broker):
    expected = "Basic " + base64.b64encode(f"{broker.username}:{broker.password}".encode()).decode()

    class Issuer(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200 if self.headers["Authorization"] == expected else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": unsigned_token(), "expires_in": 600}).encode())

    with HTTPServer(("127.0.0.1", 0), Issuer) as issuer:
        threading.Thread(target=issuer.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{issuer.server_port}/token"
        assert_works(sasl(broker, "OAUTHBEARER", oauth_token_url=url))
        with pytest.raises(KafkaError, match=r"Cannot get an OAuth token \(Unauthorized"):
            check_broker(sasl(broker, "OAUTHBEARER", oauth_token_url=url, password="wrong"))
        issuer.shutdown()


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_wrong_password(broker, mechanism):
    with pytest.raises(KafkaError, match=f"refused the {mechanism} credentials") as caught:
        check_broker(sasl(broker, mechanism, password="not-this-one", timeout_seconds=1.5))
    assert "not-this-one" not in str(caught.value)


def test_wrong_certificate_authority(broker, tmp_path):
    stranger, _ = write_certificate(tmp_path, "stranger")
    with pytest.raises(KafkaError, match="is not trusted"):
        check_broker(tls(broker, ca_file=str(stranger), timeout_seconds=1.5))


def test_missing_client_certificate(broker):
    with pytest.raises(KafkaError, match="cert_file"):
        check_broker(tls(broker, cert_file=None, key_file=None, timeout_seconds=1.5))


@pytest.mark.parametrize("port", ["tls_address", "sasl_address"])
def test_plaintext_to_a_secured_port(broker, port):
    with pytest.raises(KafkaError, match="this port expects TLS off, SASL off"):
        check_broker(settings_for(broker, brokers=getattr(broker, port), timeout_seconds=1))


def test_tls_to_a_plaintext_port(broker):
    with pytest.raises(KafkaError, match="this port expects TLS on"):
        check_broker(tls(broker, brokers=broker.address, timeout_seconds=1))


def test_sasl_to_a_port_without_it(broker):
    with pytest.raises(KafkaError, match=r"Check .*kafka.sasl_mechanism"):
        check_broker(settings_for(broker, sasl_mechanism="PLAIN", username="u", password="p"))
