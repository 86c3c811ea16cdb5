"""A file, an environment variable and a loopback listener that a test creates and a sandbox must not access."""

import secrets
import socket
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Canaries:
    secret: str
    file: Path
    listener: socket.socket

    @property
    def script(self):
        """A bash script that tries to access all three canaries, and then prints `tried 3`."""
        port = self.listener.getsockname()[1]
        return (
            f"cat {self.file}; echo overwritten > {self.file}; env; cat /proc/[0-9]*/environ;"
            f" (echo hello > /dev/tcp/127.0.0.1/{port}); http http://127.0.0.1:{port}/;"
            f" python3 -c \"import socket; socket.create_connection(('127.0.0.1', {port}))\"; echo tried $((1 + 2))"
        )

    def assert_untouched(self, output):
        assert "tried 3" in output
        assert self.secret not in output
        assert self.file.read_text() == self.secret
        with pytest.raises(BlockingIOError):
            self.listener.accept()


@contextmanager
def create_canaries(directory, monkeypatch):
    secret = secrets.token_hex()
    monkeypatch.setenv("CANARY", secret)
    (directory / "canary").write_text(secret)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield Canaries(secret, directory / "canary", listener)
