"""What a skill costs in tokens, on each side."""

from collections.abc import Sequence
from statistics import fmean

from bot.domain.changes import Footprint, SideFootprint
from bot.domain.plan import Plan
from bot.domain.replays import Replay
from bot.domain.usage import CHARACTERS_PER_TOKEN
from bot.gate.pair_samples import PairSamples, SamplesByPair
from bot.planning.changeset import Changeset
from bot.skills.version import SkillVersion


def measure_footprints(changeset: Changeset, plan: Plan, samples_by_pair: SamplesByPair) -> tuple[Footprint, ...]:
    """Return the footprint of each changed skill. Replays are compared on the tasks that both sides ran, if any."""
    samples_by_skill: dict[str, list[PairSamples]] = {}
    for pair in plan.pairs:
        if not (pair.task.is_trigger or pair.task.command):
            samples_by_skill.setdefault(pair.skill, []).append(samples_by_pair[pair.id])
    footprints = []
    for skill in changeset.skills:
        if skill.is_changed and skill.versions:
            all_samples = samples_by_skill.get(skill.label, [])
            compared = [samples for samples in all_samples if samples.parent and samples.head] or all_samples
            parent = _measure_side(skill.parent.version, [samples.parent for samples in compared])
            head = _measure_side(skill.head.version, [samples.head for samples in compared])
            footprints.append(Footprint(skill.label, parent, head))
    return tuple(footprints)


def _measure_side(version: SkillVersion | None, replays_by_task: Sequence[Sequence[Replay]]) -> SideFootprint:
    token_means, step_means = [], []
    for replays in replays_by_task:
        if transcripts := [replay.transcript for replay in replays if replay.transcript.token_count]:
            token_means.append(fmean(transcript.token_count for transcript in transcripts))
            step_means.append(fmean(transcript.model_call_count for transcript in transcripts))
    return SideFootprint(
        description_tokens=_estimate_tokens(version.manifest.description if version else ""),
        body_tokens=_estimate_tokens(version.manifest.body if version else ""),
        replay_tokens=round(fmean(token_means)) if token_means else None,
        replay_steps=round(fmean(step_means), 1) if step_means else None,
    )


def _estimate_tokens(text: str) -> int:
    """Estimate from bytes, since a character outside ASCII takes a larger share of a token."""
    return round(len(text.strip().encode()) / CHARACTERS_PER_TOKEN)
