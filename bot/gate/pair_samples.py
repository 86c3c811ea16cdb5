"""The replays that the sequential test gathers for each pair."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from bot.domain.errors import RefereeError
from bot.domain.plan import Plan
from bot.domain.replays import OutOfBudget, Replay, ReplayError


@dataclass(frozen=True)
class PairSamples:
    parent: tuple[Replay, ...] = ()  # the controls, by index
    head: tuple[Replay, ...] = ()
    goldens: tuple[Replay, ...] = ()
    interruption: ReplayError | OutOfBudget | None = None  # why a requested replay is missing

    @property
    def replays(self) -> tuple[Replay, ...]:
        return self.parent + self.head

    def select_replays_to_regrade(self, check_id: str) -> list[Replay]:
        """Return the first parent replay that passes `check_id` and the first head replay that fails it.

        A block rests on these. A rare result of either side is often the judge's own error, and would flip at every
        regrading even under a sound judge.
        """
        selected = []
        for replays, expected_grade in ((self.parent, True), (self.head, False)):
            matching = [replay for replay in replays if replay.grades.checks.get(check_id) is expected_grade]
            selected += matching[:1]
        return selected


type SamplesByPair = Mapping[str, PairSamples]


def select_history(plan: Plan, goldens: Iterable[Replay]) -> list[Replay]:
    """Return those of `goldens` that ran under `plan.policy`."""
    return [replay for replay in goldens if plan.policy and replay.policy_digest == plan.policy.digest]


def validate_policy(plan: Plan, replays: Iterable[Replay]) -> None:
    """Raise RefereeError unless `plan.policy` runs the agent and each of `replays` ran under it."""
    policy = plan.policy
    if policy is None or policy.inert:
        raise RefereeError("Replays need a policy that runs the agent: a control that cannot differ proves nothing.")
    for replay in replays:
        if replay.policy_digest != policy.digest:
            raise RefereeError(
                f"Replay {replay.id} ran under policy {replay.policy_digest[:6]}, but this review declares "
                f"{policy.digest[:6]}. Both sides must run under one policy."
            )
