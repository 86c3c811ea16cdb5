"""Signed webhook deliveries. As on GitHub, a failed delivery is not retried automatically."""

import hmac
import itertools
import json
import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException

from demo.github.app import FakeApp
from demo.github.http_messages import JsonObject, format_timestamp, generate_id

DELIVERY_TIMEOUT_SECONDS = 10
DEFAULT_EVENTS = ("ping", "installation", "installation_repositories")  # sent without a subscription


@dataclass(frozen=True)
class WebhookEvent:
    name: str
    payload: JsonObject = field(repr=False)
    guid: str = field(default_factory=lambda: str(uuid.uuid4()))


@dataclass(frozen=True)
class WebhookDelivery:
    """One attempt to deliver `event`."""

    event: WebhookEvent
    status: int  # 0 if there was no response
    seconds: float
    redelivery: bool
    id: int = field(default_factory=generate_id)
    delivered_at: float = field(default_factory=time.time)

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def status_text(self) -> str:
        if self.ok:
            return "OK"
        if self.status:
            return f"Invalid HTTP Response: {self.status}"
        return "timed out"

    def to_payload(self) -> JsonObject:
        return {
            "id": self.id,
            "guid": self.event.guid,
            "delivered_at": format_timestamp(self.delivered_at),
            "redelivery": self.redelivery,
            "duration": self.seconds,
            "status": self.status_text,
            "status_code": self.status,
            "event": self.event.name,
            "action": self.event.payload.get("action"),
            "installation_id": self.event.payload.get("installation", {}).get("id"),
            "repository_id": self.event.payload.get("repository", {}).get("id"),
        }


class WebhookDispatcher:
    def __init__(self, app: FakeApp, seed: int) -> None:
        self.ports: tuple[int, ...] = ()  # ports of the App's workers, used round-robin
        self.deliveries: list[WebhookDelivery] = []
        self.duplicate_rate = 0.0
        self.max_delay = 0.0  # maximum random delay per delivery, in seconds; reorders deliveries
        self._app = app
        self._random = random.Random(seed)
        self._delivery_counter = itertools.count()
        self._captured_events: dict[int, list[WebhookEvent]] = {}  # by thread ID

    def emit_event(self, name: str, payload: JsonObject, *, wait: bool = True) -> None:
        if name not in (*self._app.events, *DEFAULT_EVENTS):
            return
        event = WebhookEvent(name, payload)
        captured_events = self._captured_events.get(threading.get_ident())
        if captured_events is not None:
            captured_events.append(event)
            return
        delivery_count = 2 if self._random.random() < self.duplicate_rate else 1
        for _ in range(delivery_count):
            if wait and not self.max_delay:
                self.deliver_event(event)
            else:
                self.schedule_delivery(event, self._random.uniform(0, self.max_delay))

    @contextmanager
    def capture_events(self) -> Iterator[list[WebhookEvent]]:
        """Collect this thread's events without delivering them. The caller can pass them to `deliver_event`."""
        events = self._captured_events[threading.get_ident()] = []
        try:
            yield events
        finally:
            del self._captured_events[threading.get_ident()]

    @contextmanager
    def drop_events(self) -> Iterator[list[WebhookEvent]]:
        """Discard this thread's events and record them as failed deliveries."""
        with self.capture_events() as events:
            yield events
        self.deliveries += [WebhookDelivery(event, 0, DELIVERY_TIMEOUT_SECONDS, redelivery=False) for event in events]

    def deliver_event(self, event: WebhookEvent, redelivery: bool = False) -> WebhookDelivery:
        body = json.dumps(event.payload, ensure_ascii=False).encode()
        signature = hmac.new(self._app.webhook_secret.encode(), body, "sha256").hexdigest()
        headers = {
            "Content-Type": "application/json",
            "X-GitHub-Event": event.name,
            "X-GitHub-Delivery": event.guid,
            "X-Hub-Signature-256": f"sha256={signature}",
        }
        start_time = time.perf_counter()
        status = self._post_payload(body, headers)
        delivery = WebhookDelivery(event, status, time.perf_counter() - start_time, redelivery)
        self.deliveries.append(delivery)
        return delivery

    def schedule_delivery(self, event: WebhookEvent, delay: float = 0, redelivery: bool = False) -> None:
        timer = threading.Timer(delay, self.deliver_event, (event, redelivery))
        timer.daemon = True
        timer.start()

    def _post_payload(self, body: bytes, headers: dict[str, str]) -> int:
        """POST `body` to the next worker. Return the HTTP status, or 0 if there is no response."""
        ports = self.ports  # another thread may reassign self.ports
        if not ports:
            return 0
        port = ports[next(self._delivery_counter) % len(ports)]
        try:
            with closing(HTTPConnection("127.0.0.1", port, DELIVERY_TIMEOUT_SECONDS)) as connection:
                connection.request("POST", "/webhook", body, headers)
                response = connection.getresponse()
                response.read()
                return response.status
        except OSError, HTTPException:
            return 0
