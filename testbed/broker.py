"""A real Apache Kafka broker on loopback, as one KRaft node."""

import secrets
import subprocess
from contextlib import closing, suppress

from testbed.certificates import write_certificate
from testbed.processes import Process, free_port, is_listening
from testbed.programs import find_kafka_class_path, find_program

_SECURITY = "org.apache.kafka.common.security"
_PROTOCOLS = "PLAIN:PLAINTEXT,TLS:SSL,SASL:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT"


class Broker:
    """Use as a context manager.

    `address` is plaintext. `tls_address` wants `certificate` as authority and as client certificate,
    with `key`. `sasl_address` takes PLAIN and SCRAM with `username` and `password`, and OAUTHBEARER
    with an unsigned token.
    """

    username = "watcher"
    password = "made-up-password"

    def __init__(self, folder):
        self.folder = folder
        self._ports = {name: free_port() for name in ("PLAIN", "TLS", "SASL", "CONTROLLER")}
        self.address, self.tls_address, self.sasl_address, self._controller = (
            f"127.0.0.1:{port}" for port in self._ports.values()
        )
        self.certificate, self.key = write_certificate(folder, "broker")
        self._properties = folder / "server.properties"
        self._java = [
            find_program("java"),
            "-Xmx512m",
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-cp",
            find_kafka_class_path(),
        ]
        self._process = Process([*self._java, "kafka.Kafka", self._properties], folder / "kafka.log")

    def _write_properties(self):
        keystore = self.folder / "keystore.pem"
        keystore.write_text(self.key.read_text() + self.certificate.read_text())
        listeners = f"PLAIN://{self.address},TLS://{self.tls_address},SASL://{self.sasl_address}"
        scram = f"{_SECURITY}.scram.ScramLoginModule required;"
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self._controller}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAIN",
            "listeners": f"{listeners},CONTROLLER://{self._controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": _PROTOCOLS,
            "log.dirs": self.folder / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            # A killed broker may register again only once its old session has lapsed.
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 300,
            # Otherwise an idle broker writes to its metadata log twice a second.
            "metadata.max.idle.interval.ms": 0,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.certificate,
            "listener.name.tls.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            "listener.name.sasl.plain.sasl.jaas.config": (
                f'{_SECURITY}.plain.PlainLoginModule required user_{self.username}="{self.password}";'
            ),
            "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
            "listener.name.sasl.oauthbearer.sasl.jaas.config": (
                f'{_SECURITY}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="b";'
            ),
        }
        self._properties.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))

    def __enter__(self):
        self._write_properties()
        command = [*self._java, "kafka.tools.StorageTool", "format", "-c", self._properties]
        command += ["-t", "d2h5cGVuZGluZy10ZXN0cw"]
        for bits in (256, 512):
            command += ["--add-scram", f"SCRAM-SHA-{bits}=[name={self.username},password={self.password}]"]
        subprocess.run(command, check=True, capture_output=True)
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def running(self):
        return self._process.running

    def start(self):
        self._process.start()
        self._process.wait_until(self._answers)

    def kill(self):
        self._process.kill()

    def restart(self):
        self.kill()
        self.start()

    def _answers(self):
        from kafka.errors import KafkaError

        if is_listening(self._ports["PLAIN"]):
            with suppress(KafkaError), self.admin() as admin:
                return bool(admin.describe_cluster()["brokers"])
        return False

    def admin(self):
        from kafka import KafkaAdminClient

        return closing(KafkaAdminClient(bootstrap_servers=self.address))

    def new_topic_name(self):
        # Two short names can be so alike that one is taken for a typo of the other.
        return f"test-{secrets.token_hex(16)}"
