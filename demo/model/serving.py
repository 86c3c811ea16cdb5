"""Serves an ASGI app inside the running event loop."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp


@asynccontextmanager
async def serve_app(app: ASGIApp, certificate_path: Path | None = None) -> AsyncIterator[str]:
    """Serve `app` and yield its URL. `certificate_path` is a PEM file with a private key, and enables TLS."""
    config = uvicorn.Config(app, log_config=None, lifespan="off", ssl_certfile=certificate_path)
    config.load()
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server.lifespan = config.lifespan_class(config)
        await server.startup([listener])
        try:
            yield f"{'https' if certificate_path else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            for connection in list(server.server_state.connections):
                connection.transport.close()
            server.servers[0].close()
            await asyncio.gather(*server.server_state.tasks)
