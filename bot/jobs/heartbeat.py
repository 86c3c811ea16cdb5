"""Publishes this worker's heartbeat, and recovers the jobs of workers whose heartbeat has stopped."""

import logging
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from bot.storage.database import DATABASE_ERRORS, Database, get_driver_error
from bot.storage.heartbeats import delete_heartbeat, load_peer_heartbeats, save_heartbeat

logger = logging.getLogger(__name__)
HEARTBEAT_INTERVAL_SECONDS = 1.0
# The observer counts its polls and compares no timestamps, so neither clock skew nor a database outage causes recovery.
MAX_MISSED_HEARTBEATS = 10


@dataclass(frozen=True)
class _PeerState:
    nonce: int | None  # None after a clean shutdown
    poll_count: int  # the number of consecutive polls that have read this nonce

    @property
    def has_stopped(self) -> bool:
        return self.nonce is None or self.poll_count > MAX_MISSED_HEARTBEATS


class Heartbeat:
    """Runs on a dedicated thread, so that a busy event loop does not miss heartbeats.

    `recover_jobs` takes the ID of a stopped worker, and returns whether all of its jobs were requeued.
    """

    def __init__(self, database: Database, worker_id: str, recover_jobs: Callable[[str], bool]) -> None:
        self._database = database
        self._worker_id = worker_id
        self._recover_jobs = recover_jobs
        self._peer_states: dict[str, _PeerState] = {}
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._run_loop, name="heartbeat", daemon=True)
        self._send_heartbeat()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Stop the thread and record the shutdown, so that other workers recover this one's jobs immediately."""
        self._stop_event.set()
        self._thread.join()
        with suppress(*DATABASE_ERRORS):
            save_heartbeat(self._database, self._worker_id, None)

    def _run_loop(self) -> None:
        while not self._stop_event.wait(HEARTBEAT_INTERVAL_SECONDS):
            try:
                self._send_heartbeat()
                self._poll_peers()
                self._recover_stopped_peers()
            except DATABASE_ERRORS as error:
                self._peer_states.clear()
                logger.warning("No heartbeat: %s", get_driver_error(error))
            except Exception:
                logger.exception("The heartbeat failed")

    def _send_heartbeat(self) -> None:
        save_heartbeat(self._database, self._worker_id, secrets.randbits(62))

    def _poll_peers(self) -> None:
        peer_states = {}
        for peer_id, nonce in load_peer_heartbeats(self._database, self._worker_id).items():
            previous_state = self._peer_states.get(peer_id)
            if previous_state and previous_state.nonce == nonce:
                peer_states[peer_id] = _PeerState(nonce, previous_state.poll_count + 1)
            else:
                peer_states[peer_id] = _PeerState(nonce, 1)
        self._peer_states = peer_states

    def _recover_stopped_peers(self) -> None:
        for peer_id, state in self._peer_states.items():
            if state.has_stopped:
                logger.info("Recovering the jobs of worker %s", peer_id)
                if self._recover_jobs(peer_id):
                    delete_heartbeat(self._database, peer_id, state.nonce)
