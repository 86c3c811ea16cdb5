"""An in-process review, whose rounds can be observed and whose components can be patched."""

import asyncio
import math
import re
import time
from bisect import bisect
from collections.abc import Sequence
from contextlib import aclosing, closing
from itertools import groupby
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.speed.recording_model import MODEL_NAME, ModelCall, RecordingModelProcess
from benchmarks.speed.workload import Workload
from bot.config import Config
from bot.domain.plan import ProgressCallback
from bot.domain.report import Report
from bot.git.revisions import Revisions, resolve_local_revisions
from bot.review.request import ReviewRequest
from bot.review.service import ReviewService
from bot.storage.database import Database

MAX_CONCURRENT_CALLS: int = Config.model_fields["concurrency"].default


def run_review_in_process(
    parent_directory: Path, workload: Workload, model: RecordingModelProcess, model_name: str = MODEL_NAME
) -> tuple[Report, list[list[ModelCall]]]:
    """Return the report for `workload`, and the calls to `model` grouped by round. Certification counts as a round."""
    directory = Path(mkdtemp(dir=parent_directory))
    revisions = resolve_local_revisions(workload.create_checkout(directory / "checkout"), "main", "edit")
    config = Config.model_construct(model=model_name, model_base_url=f"{model.url}/v1", data_dir=directory)
    round_end_times: list[float] = []

    def record_round_end(progress_message: str) -> None:
        if re.search(r" (\d+) of \1$", progress_message):
            round_end_times.append(time.time())

    def get_round_index(call: ModelCall) -> int:
        return bisect(round_end_times, call.request_time)

    report = asyncio.run(_run_review(config, revisions, record_round_end))
    return report, [list(calls) for _, calls in groupby(model.pop_calls(), get_round_index)]


def count_critical_path_calls(rounds: Sequence[Sequence[ModelCall]], has_probes: bool = False) -> int:
    """Return the minimum number of sequential model calls in which any scheduler could run `rounds`.

    Rounds are sequential, and concurrency is limited. Within a round, a judge call follows its agent call, and a
    probe's agent call follows the analysis. An intent call could run beside any other.
    """
    concurrent_roles = {"intent"} if has_probes else {"intent", "analyzer"}
    call_count = 0
    for calls in rounds:
        role_count = len({call.role for call in calls} - concurrent_roles)
        batch_count = math.ceil(len(calls) / MAX_CONCURRENT_CALLS)
        call_count += max(role_count, batch_count)
    return call_count


async def _run_review(config: Config, revisions: Revisions, report_progress: ProgressCallback) -> Report:
    with closing(Database(config)) as database:
        async with aclosing(ReviewService(config, database)) as service:
            review = await service.run_review(revisions, ReviewRequest("1", "1", "1", "1"), report_progress)
            return review.report
