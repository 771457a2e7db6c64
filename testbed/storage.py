"""A real S3-compatible server on loopback: SeaweedFS, in one process."""

import json
from contextlib import suppress

from testbed.processes import Process, free_port, is_listening
from testbed.programs import find_program

BUCKET = "fleet"
_SECRET = "made-up-secret"
_RIGHTS = {"writer": ["Admin", "Read", "Write", "List"], "reader": ["Read", "List"]}


class Storage:
    """Use as a context manager. It has one bucket, which the user `reader` may not write to."""

    def __init__(self, folder):
        self.port = free_port()
        users = [
            {"name": name, "credentials": [{"accessKey": name, "secretKey": _SECRET}], "actions": rights}
            for name, rights in _RIGHTS.items()
        ]
        (folder / "users.json").write_text(json.dumps({"identities": users}))
        ports = ("master.port", "volume.port", "filer.port")
        flags = {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 32,
            "s3": "true",
            "s3.config": folder / "users.json",
            "s3.port": self.port,
            "s3.port.iceberg": 0,
            **{name: free_port() for name in (*ports, *(f"{each}.grpc" for each in (*ports, "s3.port")))},
        }
        command = [find_program("weed"), "server", *(f"-{name}={value}" for name, value in flags.items())]
        self._process = Process(command, folder / "weed.log")

    def __enter__(self):
        self._process.start()
        try:
            self._process.wait_until(lambda: is_listening(self.port) and self._takes_a_file())
        except BaseException:
            self._process.kill()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()

    def variables(self, user="writer", port=None):
        """What a process needs in its environment, and no more."""
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port or self.port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": user,
            "AWS_SECRET_ACCESS_KEY": _SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def _takes_a_file(self):
        import boto3
        from botocore.exceptions import ClientError

        client = boto3.client(
            "s3",
            endpoint_url=f"http://127.0.0.1:{self.port}",
            region_name="us-east-1",
            aws_access_key_id="writer",
            aws_secret_access_key=_SECRET,
        )
        with suppress(ClientError):
            client.create_bucket(Bucket=BUCKET)
        with suppress(ClientError):
            return client.put_object(Bucket=BUCKET, Key="ready", Body=b"ready" * 1000)
        return False
