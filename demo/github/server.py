"""The HTTP server, which records every request and applies injected faults."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, urlsplit

from demo.github.api import ApiRouter
from demo.github.app import FakeApp
from demo.github.fault_injection import Fault, FaultInjector
from demo.github.git import FileChanges
from demo.github.http_messages import ApiError, Request, Response, build_user_payload, extract_credential
from demo.github.repository import FakeRepository
from demo.github.webhooks import WebhookDispatcher


class FakeGitHubServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, root_directory: Path, seed: int = 0) -> None:
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.app = FakeApp()
        self.webhooks = WebhookDispatcher(self.app, seed)
        self.faults = FaultInjector(seed)
        self.requests: list[Request] = []
        self.repositories: dict[str, FakeRepository] = {}
        self._root_directory = root_directory
        self.api = ApiRouter(self.app, self.webhooks, self.repositories)
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.webhooks.ports = ()
        self._closed.set()
        self.shutdown()
        self.server_close()

    def create_repository(
        self, name: str, files: FileChanges, installation: int = 1, object_format: str = "sha1"
    ) -> FakeRepository:
        repository = FakeRepository(
            name, installation, self.url, self._root_directory, self.app, self.webhooks, object_format
        )
        repository.commit_to_branch(files, message="Start")
        self.repositories[name] = repository
        return repository

    def uninstall_app(self, installation: int) -> None:
        repositories = [
            repository for repository in self.repositories.values() if repository.installation == installation
        ]
        self._remove_repositories(repositories, "installation", "deleted", "repositories")

    def deselect_repository(self, repository: FakeRepository) -> None:
        """Remove `repository` from its installation."""
        self._remove_repositories([repository], "installation_repositories", "removed", "repositories_removed")

    def build_response(self, request: Request) -> Response | None:
        """Return the response to `request`, or None to close the connection without one."""
        self.requests.append(request)
        try:
            rule = self.faults.select_rule(request)
            if rule is None:
                return self.api.dispatch_request(request)
            request.fault = rule.fault
            match rule.fault:
                case Fault.HANG:
                    self._closed.wait(rule.seconds)
                    return None
                case Fault.ERROR_AFTER_WRITE:
                    self.api.dispatch_request(request)
                case Fault.EXPIRED_TOKEN if self.app.tokens.pop(extract_credential(request), None) is None:
                    request.fault = None  # the request has no installation token
                    return self.api.dispatch_request(request)
            raise rule.build_error()
        except ApiError as error:
            return error.response

    def _remove_repositories(
        self, repositories: list[FakeRepository], event_name: str, action: str, payload_key: str
    ) -> None:
        summaries = []
        for repository in repositories:
            repository.installed = False
            payload = repository.to_payload()
            summaries.append({name: payload[name] for name in ("id", "name", "full_name", "private")})
        installation = {"id": repositories[0].installation}
        self.webhooks.emit_event(
            event_name,
            {
                "action": action,
                "installation": installation,
                payload_key: summaries,
                "sender": build_user_payload("admin"),
            },
        )


class _RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FakeGitHubServer

    def handle(self) -> None:
        with suppress(ConnectionError):  # tests kill the App during requests
            super().handle()

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(
            self.command, self.server.url, url.path, dict(parse_qsl(url.query)), headers, self._read_body()
        )
        response = self.server.build_response(request)
        if response is None:
            self.close_connection = True
            return
        request.status = response.status
        self.send_response(response.status)
        for name, value in {**response.headers, "Content-Length": str(len(response.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self._read_exactly(int(self.headers.get("Content-Length", 0)))
        chunks: list[bytes] = []  # git uses chunked encoding for requests over 1 MB
        while True:
            chunk_size = int(self.rfile.readline(), 16)
            chunk = self._read_exactly(chunk_size + 2)[:-2]  # strip the trailing CRLF
            if not chunk:
                return b"".join(chunks)
            chunks.append(chunk)

    def _read_exactly(self, size: int) -> bytes:
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionAbortedError
        return data
