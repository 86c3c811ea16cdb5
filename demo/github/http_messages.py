"""Request and response types, pagination, and the payload fragments that all endpoints share."""

import base64
import itertools
import json
import time
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

type JsonObject = dict[str, Any]

generate_id = itertools.count(5_000_000_001).__next__  # GitHub's IDs exceed 32 bits


@dataclass
class Request:
    method: str
    origin: str
    path: str  # still percent-encoded
    query: Mapping[str, str]
    headers: Mapping[str, str] = field(repr=False)  # names in lower case
    body: bytes = field(repr=False)
    received_at: float = field(default_factory=time.time)
    status: int | None = None  # None until a response is sent
    fault: str | None = None  # the injected fault, if any

    @property
    def request_line(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def json(self) -> JsonObject:
        try:
            return dict(json.loads(self.body or b"{}"))
        except ValueError, TypeError:
            raise ApiError(400, "Problems parsing JSON") from None


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes
    headers: Mapping[str, str]


class ApiError(Exception):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.response = build_json_response({"message": message, "status": str(status)}, status, headers)


def extract_credential(request: Request) -> str:
    """Return the JWT or token in the Authorization header of `request`."""
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        return base64.b64decode(value).decode().removeprefix("x-access-token:")
    return value


def get_or_404[K, V](items: Mapping[K, V], key: K) -> V:
    if key not in items:
        raise ApiError(404, "Not Found")
    return items[key]


def build_json_response(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(status, json.dumps(value).encode(), {"Content-Type": "application/json", **(headers or {})})


def build_page_response(request: Request, items: Sequence[JsonObject], wrapper_key: str | None = None) -> Response:
    """Return the requested page of `items`: an array or, with `wrapper_key`, an object that includes `total_count`."""
    page_number = int(request.query.get("page", 1))
    items_per_page = get_page_size(request)
    end_index = page_number * items_per_page
    page_items = items[end_index - items_per_page : end_index]
    headers = build_next_link_header(request, page=page_number + 1) if end_index < len(items) else {}
    if wrapper_key:
        return build_json_response({"total_count": len(items), wrapper_key: page_items}, headers=headers)
    return build_json_response(page_items, headers=headers)


def get_page_size(request: Request) -> int:
    return min(int(request.query.get("per_page", 30)), 100)


def build_next_link_header(request: Request, **query: object) -> dict[str, str]:
    return {"Link": f'<{request.origin}{request.path}?{urlencode({**request.query, **query})}>; rel="next"'}


def format_timestamp(epoch_seconds: float) -> str:
    return datetime.fromtimestamp(epoch_seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def build_user_payload(login: str) -> JsonObject:
    return {"login": login, "id": zlib.crc32(login.encode()), "type": "Bot" if login.endswith("[bot]") else "User"}
