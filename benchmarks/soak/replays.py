"""A model that numbers its responses, and the invariants that compare the App's stored replays with them."""

import re
import socket
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import uvicorn
from pydantic import SecretStr
from sqlalchemy import select

from benchmarks.soak.invariants import Invariant
from benchmarks.soak.workload import PARENT_VERSION
from bot.config import Config
from bot.storage import tables
from bot.storage.database import Database
from demo.model import FakeModelOptions, FakeModelServer
from demo.model.chat import ChatReply, ChatRequest

# A replay is in flight for this long after the model responds, while the App stores it. The same margin applies
# before the request, because the model may read a request just after its sender was killed.
IN_FLIGHT_MARGIN_SECONDS = 1.0


@dataclass(frozen=True)
class ModelResponse:
    request_time: float
    response_time: float
    skill_version: str
    prompt: str

    def was_in_flight_at(self, timestamp: float) -> bool:
        return self.request_time - IN_FLIGHT_MARGIN_SECONDS < timestamp < self.response_time + IN_FLIGHT_MARGIN_SECONDS


@dataclass(frozen=True)
class ReplayRecord:
    pair: tuple[str, str]  # The repository and the pair's key.
    side: str
    response_index: int


class NumberingModelServer(FakeModelServer):
    """Appends to each agent response its index in `responses`. A workload's replay consists of one response."""

    def __init__(self, latency: float) -> None:
        super().__init__(FakeModelOptions(latency=latency))
        self.responses: list[ModelResponse] = []

    def _generate_reply(self, role: str, chat: ChatRequest) -> ChatReply:
        reply = super()._generate_reply(role, chat)
        if role != "agent":
            return reply
        now = time.time()
        skill_version = re.findall(r"Version (\w+);", chat.system)[0]
        self.responses.append(ModelResponse(now, now + self.options.latency, skill_version, chat.prompt))
        return replace(reply, text=f"{reply.text}\nSerial {len(self.responses) - 1}")

    @contextmanager
    def serve_in_thread(self) -> Iterator[dict[str, str]]:
        """Serve on a loopback port, and yield the App's environment variables for this model."""
        server = uvicorn.Server(uvicorn.Config(self, log_level="warning", timeout_keep_alive=75))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            base_url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
            try:
                yield {"REFEREE_MODEL": "fake", "REFEREE_MODEL_BASE_URL": base_url}
            finally:
                server.should_exit = True
                thread.join()


def load_replay_records(environment: Mapping[str, str]) -> list[ReplayRecord]:
    """Read every replay from the database of the worker that ran with `environment`."""
    url = environment.get("REFEREE_DATABASE_URL")
    config = Config.model_construct(
        data_dir=Path(environment["REFEREE_DATA_DIR"]), database_url=SecretStr(url) if url else None
    )
    records = []
    with closing(Database(config)) as database, database.engine.connect() as connection:
        for row in connection.execute(select(tables.replays)):
            response_index = int(re.findall(r"Serial (\d+)", row.transcript)[0])
            records.append(ReplayRecord((row.repository, row.pair), row.side, response_index))
    return records


def check_replay_attribution(responses: Sequence[ModelResponse], records: Sequence[ReplayRecord]) -> Invariant:
    """Check that `records` store a response at most once, on the correct side, and with no other task or edit."""
    record_counts = Counter(record.response_index for record in records)
    prompts_by_pair = defaultdict(set)
    versions_by_pair_side = defaultdict(set)
    for record in records:
        response = responses[record.response_index]
        prompts_by_pair[record.pair].add(response.prompt)
        versions_by_pair_side[record.pair, record.side].add(response.skill_version)

    violations = []
    for record in records:
        response = responses[record.response_index]
        is_duplicate = record_counts[record.response_index] > 1
        is_wrong_side = (record.side == "parent") != (response.skill_version == PARENT_VERSION)
        mixes_tasks = len(prompts_by_pair[record.pair]) > 1
        mixes_edits = len(versions_by_pair_side[record.pair, record.side]) > 1
        if is_duplicate or is_wrong_side or mixes_tasks or mixes_edits:
            violations.append(f"{record} contains {response}")
    return Invariant.from_violations("Stored replays that contain the correct response", violations, len(records))


def check_repeated_replays(
    responses: Sequence[ModelResponse], records: Sequence[ReplayRecord], kill_times: Sequence[float]
) -> Invariant:
    """Check that each of `responses` that is missing from `records` was in flight at one of `kill_times`.

    Any other missing response means that a replay ran twice needlessly.
    """
    stored_indexes = {record.response_index for record in records}
    missing_responses = [response for index, response in enumerate(responses) if index not in stored_indexes]
    violations = []
    for response in missing_responses:
        if not any(response.was_in_flight_at(kill_time) for kill_time in kill_times):
            violations.append(str(response))
    description = f"Repeated replays, out of {len(responses)}, that were in flight at a kill"
    return Invariant.from_violations(description, violations, len(missing_responses))
