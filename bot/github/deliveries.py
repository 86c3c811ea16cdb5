"""Recovery of failed webhook deliveries. GitHub redelivers a webhook only on request."""

import logging
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from datetime import datetime

from bot.github.client import AppClient, parse_response
from bot.github.errors import RequestRejectedError

logger = logging.getLogger(__name__)
REDELIVERY_WINDOW_SECONDS = 3 * 86_400
LISTING_DELAY_SECONDS = 600  # A delivery can take minutes to appear in the list.
PERMANENT_FAILURE_STATUSES = (400, 413)  # The App's responses to a body that it will never accept.
POLLS_BEFORE_BACKOFF = 10  # Then the interval doubles: a wrong webhook URL must not exhaust the App's rate limit.

type EventFilter = Callable[[str, object], bool]
"""Takes an event's name and action, and returns whether the App handles it."""


@dataclass(frozen=True)
class _Delivery:
    id: int  # Identifies one attempt.
    guid: str  # Identifies the event.
    delivered_at: datetime
    status_code: int
    event: str
    action: str | None = None


@dataclass
class _MissedEvent:
    delivery: _Delivery  # The first failed delivery that was observed.
    poll_count: int = 0

    @property
    def is_redelivery_due(self) -> bool:
        return self.poll_count <= POLLS_BEFORE_BACKOFF or self.poll_count.bit_count() == 1


class DeliveryRecovery:
    def __init__(self, app: AppClient, is_handled_event: EventFilter) -> None:
        self._app = app
        self._is_handled_event = is_handled_event
        self._missed_event_by_guid: dict[str, _MissedEvent] = {}  # Oldest first.
        self._earliest_delivery_time = time.time() - REDELIVERY_WINDOW_SECONDS

    async def redeliver_failed_events(self) -> None:
        """Request redelivery of each failed event, oldest first, until it succeeds or leaves the redelivery window."""
        start_time = time.time()
        failed_delivery_by_guid: dict[str, _Delivery] = {}
        completed_guids: set[str] = set()
        async for delivery in self._iter_recent_deliveries():
            if 200 <= delivery.status_code < 300 or delivery.status_code in PERMANENT_FAILURE_STATUSES:
                completed_guids.add(delivery.guid)
            elif self._is_handled_event(delivery.event, delivery.action):
                failed_delivery_by_guid.setdefault(delivery.guid, delivery)
        for guid, delivery in reversed(failed_delivery_by_guid.items()):
            self._missed_event_by_guid.setdefault(guid, _MissedEvent(delivery))
        for guid, missed_event in list(self._missed_event_by_guid.items()):
            missed_event.poll_count += 1
            is_expired = missed_event.delivery.delivered_at.timestamp() < start_time - REDELIVERY_WINDOW_SECONDS
            if guid in completed_guids or is_expired:
                del self._missed_event_by_guid[guid]
            elif missed_event.is_redelivery_due:
                await self._request_redelivery(missed_event.delivery)
        self._earliest_delivery_time = start_time - LISTING_DELAY_SECONDS

    async def _iter_recent_deliveries(self) -> AsyncIterator[_Delivery]:
        # The API's failure filter matches only status codes from 400, and a refused connection has no status code.
        async for page in self._app.iter_pages("/app/hook/deliveries"):
            for delivery in parse_response(list[_Delivery], page):
                if delivery.delivered_at.timestamp() < self._earliest_delivery_time:
                    return
                yield delivery

    async def _request_redelivery(self, delivery: _Delivery) -> None:
        try:
            await self._app.send_request("POST", f"/app/hook/deliveries/{delivery.id}/attempts")
            logger.info("Requested redelivery of %s", delivery.guid)
        except RequestRejectedError as error:
            logger.warning("Redelivery of %s was rejected: %s", delivery.guid, error)
