"""An HTTP server for one agent. Requests are untrusted, so their count and size are limited."""

import asyncio
import json
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import h11

from bot.sandbox.protocol import MIB

MAX_CONCURRENT_CONNECTIONS = 16  # Further connections wait in the listen backlog.
MAX_REQUEST_BYTES = 8 * MIB
MAX_TOTAL_BYTES = 256 * MIB  # Per replay. Each request contains the whole message history.
MAX_REQUEST_COUNT = 2_000
_RECEIVE_BUFFER_BYTES = 2**16


@dataclass(frozen=True)
class HttpResponse:
    status: int
    body: str = ""
    media_type: str = "application/json"

    @classmethod
    def from_json(cls, value: object) -> Self:
        return cls(200, json.dumps(value))

    @classmethod
    def from_error(cls, status: int, message: str) -> Self:
        """Create an error response in a format that both Anthropic's and OpenAI's clients parse."""
        error = {"type": "invalid_request_error", "message": message}
        return cls(status, json.dumps({"type": "error", "error": error}))


type RequestHandler = Callable[[str, str, bytes], Awaitable[HttpResponse]]
"""Takes a request's method, path and body."""


class HttpServer:
    def __init__(self, handle_request: RequestHandler, on_limit_exceeded: Callable[[], None]) -> None:
        self._handle_request = handle_request
        self._on_limit_exceeded = on_limit_exceeded
        self._connection_semaphore = asyncio.Semaphore(MAX_CONCURRENT_CONNECTIONS)
        self._received_bytes = 0
        self._request_count = 0

    async def serve_forever(self, listener: socket.socket) -> None:
        """Accept connections on `listener` until the task is cancelled or the request handler raises."""
        with listener:
            listener.setblocking(False)
            async with asyncio.TaskGroup() as group:
                while await self._connection_semaphore.acquire():
                    client_socket, _ = await asyncio.get_running_loop().sock_accept(listener)
                    group.create_task(self._serve_connection(client_socket))

    async def _serve_connection(self, client_socket: socket.socket) -> None:
        connection = h11.Connection(h11.SERVER)
        with client_socket, suppress(OSError, h11.ProtocolError):
            method, path, request_body = await self._read_request(client_socket, connection)
            response = await self._handle_request(method, path, request_body)
            body = response.body.encode()
            headers = {"content-type": response.media_type, "content-length": str(len(body)), "connection": "close"}
            for event in (h11.Response(status_code=response.status, headers=list(headers.items())), h11.Data(body)):
                await asyncio.get_running_loop().sock_sendall(client_socket, connection.send(event) or b"")
        self._connection_semaphore.release()

    async def _read_request(self, client_socket: socket.socket, connection: h11.Connection) -> tuple[str, str, bytes]:
        """Return the method, path and body of the next request on `connection`."""
        method, path, body = "", "", bytearray()
        self._request_count += 1
        while not isinstance(event := connection.next_event(), h11.EndOfMessage):
            if self._exceeds_limits(len(body)):
                self._on_limit_exceeded()
                raise ConnectionAbortedError
            match event:
                case h11.Request():
                    method = event.method.decode()
                    path = event.target.decode().partition("?")[0]
                case h11.Data():
                    body += event.data
                case h11.ConnectionClosed():
                    raise ConnectionResetError
                case _:
                    data = await asyncio.get_running_loop().sock_recv(client_socket, _RECEIVE_BUFFER_BYTES)
                    self._received_bytes += len(data)
                    connection.receive_data(data)
        return method, path, bytes(body)

    def _exceeds_limits(self, body_bytes: int) -> bool:
        return (
            body_bytes > MAX_REQUEST_BYTES
            or self._received_bytes > MAX_TOTAL_BYTES
            or self._request_count > MAX_REQUEST_COUNT
        )
