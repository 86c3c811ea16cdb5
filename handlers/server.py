"""The server process: the HTTP listener and the job worker."""

import gc
import logging
import re
import signal
import socket
import sys

import uvicorn

from bot.config import Config
from bot.domain.errors import RefereeError
from bot.github.credentials import CredentialStore
from bot.jobs.json_logging import configure_json_logging
from bot.jobs.worker import run_worker
from bot.storage.shared_values import SharedValueStore
from handlers.app import create_app
from handlers.setup import SetupFlow
from handlers.webhook import is_handled_event

logger = logging.getLogger(__name__)

# A webhook handler waits up to this long for the GIL after each system call. Python's default is 5 ms.
THREAD_SWITCH_INTERVAL_SECONDS = 0.0005


def run_server(config: Config, host: str, port: int) -> None:
    """Serve the App on `host` and `port` until the process receives SIGTERM or SIGINT."""
    _validate_urls(config)
    configure_json_logging(config)
    credential_store = CredentialStore(config)
    sys.setswitchinterval(THREAD_SWITCH_INTERVAL_SECONDS)
    # The port must be open before the worker starts, because the worker requests redelivery of missed webhooks.
    with _create_listener(host, port) as listener, run_worker(config, credential_store, is_handled_event) as context:
        setup_flow = SetupFlow(config, credential_store, SharedValueStore(context.database))
        _log_startup(listener, credential_store, setup_flow.token)
        server_config = uvicorn.Config(
            create_app(context, setup_flow),
            log_config=None,
            access_log=False,  # A report's URL contains its access token.
            server_header=False,
            timeout_graceful_shutdown=3,
        )
        gc.freeze()  # A full garbage collection of the imported modules would delay a webhook response.
        # uvicorn raises the signal again after it stops, which would end the process before the worker shuts down.
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(signal_number, lambda *_: None)
        uvicorn.Server(server_config).run([listener])
    logger.info("Stopped")


def _validate_urls(config: Config) -> None:
    """Raise RefereeError if a URL in `config` is malformed. GitHub rejects a check run with an invalid link."""
    url_by_variable = {"REFEREE_PUBLIC_URL": config.public_url, "REFEREE_GITHUB_API_URL": config.github_api_url}
    for variable, url in url_by_variable.items():
        if url and not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", url):
            raise RefereeError(f"{variable} must be a URL that starts with https:// or http://.")


def _create_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise RefereeError(f"Cannot listen on {host}, port {port}: {error}") from None
    # Nagle's algorithm would delay each response body by 40 ms, until the headers are acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _log_startup(listener: socket.socket, credential_store: CredentialStore, setup_token: str) -> None:
    """Log the URL of `listener`. If the App is not registered, print the setup link with `setup_token`."""
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::", "::1"):
        host = "localhost"
    local_url = f"http://{host}:{port}"
    logger.info("Listening on %s", local_url)
    if credential_store.credentials is None:
        base_url = credential_store.public_url or local_url
        print(f"\nTo register the App with GitHub, open {base_url}/setup?token={setup_token}\n", flush=True)
    elif credential_store.public_url is None:
        logger.warning("REFEREE_PUBLIC_URL is not set, so checks will not link to their report pages.")
    elif credential_store.oauth_credentials is None:
        logger.info(
            "Sign-in is not set up, so the pages of private repositories are closed. The steps are at %s/",
            credential_store.public_url,
        )
