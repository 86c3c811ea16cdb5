"""/healthz and /metrics."""

import asyncio
import hmac
import shutil

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from bot.storage.database import DATABASE_ERRORS
from handlers.site import get_site

HEALTH_CHECK_TIMEOUT_SECONDS = 5
MIN_FREE_DISK_BYTES = 16 * 2**20


async def serve_health_check(request: Request) -> Response:
    if shutil.disk_usage(get_site(request).config.data_dir).free < MIN_FREE_DISK_BYTES:
        return PlainTextResponse("The disk of REFEREE_DATA_DIR is full.\n", 503)
    try:
        async with asyncio.timeout(HEALTH_CHECK_TIMEOUT_SECONDS):
            await get_site(request).database.check_connection()
    except (TimeoutError, *DATABASE_ERRORS):
        return PlainTextResponse("The database is unavailable.\n", 503)
    return PlainTextResponse("ok\n")


def serve_metrics(request: Request) -> Response:
    expected_token = get_site(request).config.metrics_token
    if expected_token is None:
        raise HTTPException(404, "Set REFEREE_METRICS_TOKEN to enable /metrics.")
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    is_valid_token = hmac.compare_digest(token.strip().encode(), expected_token.get_secret_value().strip().encode())
    if scheme.lower() != "bearer" or not token.strip() or not is_valid_token:
        raise HTTPException(401, "Send REFEREE_METRICS_TOKEN as a bearer token.", {"WWW-Authenticate": "Bearer"})
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
