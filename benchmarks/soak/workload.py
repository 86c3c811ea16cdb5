"""Pull requests with known verdicts, and the invariants on their check runs."""

import itertools
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from benchmarks.soak.invariants import Invariant
from demo.github import CheckRun, FakeGitHubServer, FakePullRequest, wait_until
from demo.github.checks import PASSING_CONCLUSIONS
from demo.github.http_messages import JsonObject

SKILL_PATH = "skills/receipt/SKILL.md"
EVALS_PATH = "skills/receipt/evals/evals.json"
PARENT_VERSION = "parent"
UNLIMITED_BUDGET_VARIABLES = {"REFEREE_DAILY_REPLAYS": str(10**9), "REFEREE_DAILY_TOKENS": str(10**12)}
POLL_INTERVAL_SECONDS = 0.25


@dataclass(frozen=True)
class HeadCommit:
    pull_request: FakePullRequest
    sha: str
    is_breaking: bool

    @property
    def check_runs(self) -> list[CheckRun]:
        return self.pull_request.repository.list_commit_checks(self.sha)

    @property
    def is_current(self) -> bool:
        return self.sha == self.pull_request.head_sha

    @property
    def is_finished(self) -> bool:
        check_runs = self.check_runs
        if not check_runs:
            return not self.is_current  # A superseded commit may never get a check run.
        return all(run.completed for run in check_runs)

    @property
    def has_expected_conclusion(self) -> bool:
        expected_conclusion = "failure" if self.is_breaking else "success"
        check_runs = self.check_runs
        return bool(check_runs) and check_runs[-1].conclusion == expected_conclusion

    @property
    def has_running_check(self) -> bool:
        return not all(run.completed for run in self.check_runs)

    @property
    def has_passing_check(self) -> bool:
        return any(run.conclusion in PASSING_CONCLUSIONS for run in self.check_runs)

    @property
    def has_duplicate_check(self) -> bool:
        external_ids = [run.external_id for run in self.check_runs]
        return len(set(external_ids)) < len(external_ids)

    def __str__(self) -> str:
        runs = "; ".join(f"{run.conclusion or run.status} ({run.title})" for run in self.check_runs) or "no run"
        kind = "breaking" if self.is_breaking else "harmless"
        return f"{self.pull_request.repository.name}#{self.pull_request.number} at {self.sha[:7]}, {kind}: {runs}"


class Workload:
    """Repositories with one installation and one skill each. Every edit is unique, so none reuses stored replays."""

    def __init__(
        self, github: FakeGitHubServer, *, repository_count: int = 1, task_count: int = 1, use_judge: bool = False
    ) -> None:
        assertion = 'Says "VAT included"' if use_judge else {"type": "contains", "value": "VAT included"}
        cases = [{"id": index, "prompt": f"Task {index}", "assertions": [assertion]} for index in range(task_count)]
        files: dict[str, str | JsonObject] = {SKILL_PATH: _render_skill(PARENT_VERSION), EVALS_PATH: {"evals": cases}}
        repositories = [
            github.create_repository(f"team-{installation_id}/skills", files, installation_id)
            for installation_id in range(1, repository_count + 1)
        ]
        self._repositories = itertools.cycle(repositories)
        self.heads: list[HeadCommit] = []

    @property
    def unfinished_count(self) -> int:
        return sum(not head.is_finished for head in self.heads)

    def open_pull_request(self, is_breaking: bool = False, from_fork: bool = False) -> HeadCommit:
        pull_request = next(self._repositories).open_pull_request(self._build_edit(is_breaking), fork=from_fork)
        head = HeadCommit(pull_request, pull_request.head_sha, is_breaking)
        self.heads.append(head)
        return head

    def push_commit(self, pull_request: FakePullRequest, is_breaking: bool, force: bool) -> None:
        edit = self._build_edit(is_breaking)
        sha = pull_request.force_push(edit) if force else pull_request.push_commit(edit)
        self.heads.append(HeadCommit(pull_request, sha, is_breaking))

    def wait_for_capacity(self, max_unfinished_count: int, deadline: float) -> None:
        """Wait until fewer than `max_unfinished_count` heads are unfinished.

        Raises TimeoutError at `deadline`, a value of `time.monotonic`.
        """
        timeout = deadline - time.monotonic()
        wait_until(lambda: self.unfinished_count < max_unfinished_count, "capacity", timeout, POLL_INTERVAL_SECONDS)

    def wait_until_finished(self, timeout: float) -> None:
        """Wait up to `timeout` seconds for every head to finish. `check_invariants` reports any that did not."""

        def is_every_head_finished() -> bool:
            return all(head.is_finished for head in reversed(self.heads))

        with suppress(TimeoutError):
            wait_until(is_every_head_finished, "the reviews", timeout, POLL_INTERVAL_SECONDS)

    def check_invariants(self) -> Iterator[Invariant]:
        current_heads = [head for head in self.heads if head.is_current]
        violations = [str(head) for head in current_heads if not head.has_expected_conclusion]
        yield Invariant.from_violations(
            "Pull requests whose newest check has the expected verdict", violations, len(current_heads)
        )

        violations = [str(head) for head in self.heads if head.has_running_check]
        yield Invariant.from_violations("Heads with no check left running", violations, len(self.heads))

        breaking_heads = [head for head in self.heads if head.is_breaking]
        if breaking_heads:
            violations = [str(head) for head in breaking_heads if head.has_passing_check]
            yield Invariant.from_violations("Breaking heads that never passed", violations, len(breaking_heads))

    def _build_edit(self, is_breaking: bool) -> dict[str, str]:
        return {SKILL_PATH: _render_skill(f"v{len(self.heads)}", is_breaking)}


def _render_skill(version: str, is_breaking: bool = False) -> str:
    """Return a SKILL.md that makes the fake model include `version` and the task's prompt in every response."""
    rules = f'Say "Version {version}; {{prompt}}".\n'
    if not is_breaking:
        rules += 'Say "VAT included".\n'
    return f"---\nname: receipt\ndescription: Writes a receipt.\n---\n{rules}"
