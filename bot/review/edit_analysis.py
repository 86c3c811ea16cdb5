"""The stage of a review in which a model reads the edit: change analysis and task drafting, within the allowance."""

import asyncio
from dataclasses import dataclass, field

from bot.analysis.change_analysis import ChangeAnalyzer
from bot.analysis.skill_edit import Analysis
from bot.domain.digest import compute_digest
from bot.domain.errors import ProviderError
from bot.domain.outcomes import Outcome, Reason
from bot.domain.rows import Finding
from bot.domain.tasks import CoverageGap, Task
from bot.domain.usage import Usage
from bot.planning.changeset import Changeset
from bot.planning.skill_change import SkillChange
from bot.review.allowance import Allowance
from bot.review.budget import BudgetExceededError
from bot.review.probes import OVER_BUDGET_REMARK
from bot.review.skill_edits import build_skill_edit
lazy from bot.review.sampler import Sampler

READING_FRACTION = 0.4  # of the allowance; the rest is for the replays of probes and drafts


@dataclass(eq=False)
class SkillReading:
    """What a model reads, and has read, of one changed skill."""

    skill: SkillChange
    analyzer: ChangeAnalyzer | None  # None for a new skill
    removed_length: int = 0  # characters
    estimate: Usage = Usage()
    is_within_budget: bool = True
    analysis: Analysis = Analysis(())
    drafts: dict[CoverageGap, tuple[Task, ...]] = field(default_factory=dict)
    failure: Finding | None = None  # an outage, or a spent daily budget


def plan_readings(changeset: Changeset, sampler: Sampler, allowance: Allowance) -> list[SkillReading]:
    """Return a reading for each changed skill, those that lose the most text first, and admit them to `allowance`."""
    readings = []
    for skill in changeset.changed_skills_to_replay:
        reading = SkillReading(skill, None)
        if not skill.is_new:
            edit = build_skill_edit(changeset, skill)
            reading.analyzer = ChangeAnalyzer(edit, changeset.settings.probes_per_skill)
            groups = reading.analyzer.request.group_by_id.values()
            reading.removed_length = sum(len(group.representative.hunk.removed) for group in groups)
        reading.estimate = sampler.estimate_reading_usage(reading.analyzer, skill.coverage_gap)
        readings.append(reading)
    readings.sort(key=lambda reading: -reading.removed_length)
    for index, reading in enumerate(readings):
        token_limit = allowance.token_limit * READING_FRACTION if index else allowance.token_limit
        reading.is_within_budget = allowance.admit_usage(reading.estimate, token_limit)
    return readings


async def read_skill_edit(reading: SkillReading, sampler: Sampler) -> None:
    """Fill `reading` with its analysis and its drafted tasks. A failure of either leaves the other intact."""
    analyzer, gap = reading.analyzer, reading.skill.coverage_gap
    if analyzer:
        reading.analysis = analyzer.skip_analysis(OVER_BUDGET_REMARK)
    if not reading.is_within_budget:
        return

    async def analyze_changes() -> None:
        if analyzer:
            reading.analysis = await sampler.analyze_changes(analyzer)

    async def draft_tasks() -> None:
        if gap:
            reading.drafts[gap] = await sampler.draft_tasks(gap)

    for error in await asyncio.gather(analyze_changes(), draft_tasks(), return_exceptions=True):
        if isinstance(error, BudgetExceededError) and not error.is_daily:
            reading.is_within_budget = False
        elif isinstance(error, (BudgetExceededError, ProviderError)):
            is_outage = isinstance(error, ProviderError)
            reading.failure = build_interruption_finding(reading.skill, str(error), is_outage=is_outage)
            if analyzer and is_outage and reading.analysis == analyzer.skip_analysis(OVER_BUDGET_REMARK):
                reading.analysis = analyzer.skip_analysis("The analyzer could not be reached.")
        elif error:
            raise error


def build_interruption_finding(skill: SkillChange, cause: str, *, is_outage: bool) -> Finding:
    """Build the row for a test of `skill` that an outage or the daily budget prevented."""
    finding_id = f"{skill.label}:changes"
    key = compute_digest(finding_id, skill.parent.digest, skill.head.digest)
    message = f"The edit of {skill.label} could not be tested. {cause}"
    if is_outage:
        return Finding(finding_id, key, Outcome.ERROR, Reason.NOT_MEASURED, message, is_outage=True)
    return Finding(finding_id, key, Outcome.HELD, Reason.OUT_OF_BUDGET, message)
