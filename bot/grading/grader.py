"""Grades a replay. No grader receives the side or the skill's text."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import astuple

from bot.domain.cache import AsyncCache
from bot.domain.digest import compute_digest
from bot.domain.policy import Policy
from bot.domain.replays import Grades, Transcript
from bot.domain.tasks import FINISHED, Assertion, AssertionType, Task
from bot.domain.usage import UsageCallback
from bot.grading.assertions import Grade, grade_typed_assertion
from bot.grading.judge import JUDGE_INSTRUCTIONS, Judge, JudgeInput
from bot.grading.scripts import grade_script
from bot.grading.transcript_format import format_transcript
from bot.llm.registry import ModelRegistry
from bot.sandbox import Sandbox


class Grader:
    """Grades transcripts under one policy. Create one instance per review."""

    def __init__(
        self, models: ModelRegistry, sandbox: Sandbox, policy: Policy, cache: AsyncCache, record_usage: UsageCallback
    ) -> None:
        self.sandbox = sandbox
        self._cache = cache
        self._judge = Judge(models, record_usage)
        self.policy = policy
        self.cpu_load_lock = asyncio.Lock()  # One script's loaded batch must not overlap another's idle batch.

    async def grade_transcript(self, task: Task, transcript: Transcript) -> Grades:
        """Grade `transcript` on each assertion of `task`, and on `finished`. Raises ProviderError."""
        grades = await _grade_prose_assertions(task, transcript, self._judge_with_cache)
        for assertion in (*task.assertions, FINISHED):
            if assertion.id not in grades:
                grades[assertion.id] = await self._grade_without_judge(assertion, task, transcript)
        return Grades(
            checks={assertion_id: grade.passed for assertion_id, grade in grades.items()},
            quotations={assertion_id: grade.quotation for assertion_id, grade in grades.items() if grade.quotation},
            reasons={assertion_id: grade.reason for assertion_id, grade in grades.items() if grade.reason},
        )

    async def regrade_assertion(self, task: Task, assertion: Assertion, transcript: Transcript) -> bool | None:
        """Grade `assertion` without the cache. The judge gets all prose assertions of `task`, as it did originally."""
        if assertion.type is AssertionType.PROSE:
            grades = await _grade_prose_assertions(task, transcript, self._judge.grade_statements)
            return grades[assertion.id].passed
        grade = await self._grade_without_judge(assertion, task, transcript)
        return grade.passed

    async def _grade_without_judge(self, assertion: Assertion, task: Task, transcript: Transcript) -> Grade:
        if assertion.type is AssertionType.SCRIPT:
            return await grade_script(assertion, task, transcript, self.sandbox)
        return await grade_typed_assertion(assertion, task, transcript)

    async def _judge_with_cache(self, judge_input: JudgeInput) -> Sequence[Grade]:
        """Reuse the first grading of `judge_input` if every statement passed. Otherwise call the judge every time.

        A cached failure would turn one flip of the judge into a persistent regression. A cached later pass would hide
        a regression: a failing transcript that is judged often enough eventually passes.
        """
        new_grades: list[Grade] = []

        async def compute_cache_entry() -> str:
            new_grades.extend(await self._judge.grade_statements(judge_input))
            if all(grade.passed for grade in new_grades):
                return json.dumps([astuple(grade) for grade in new_grades])
            return "[]"

        cache_key = compute_digest(
            "judged", self.policy.server, self.policy.judge, self.policy.strong_judge, JUDGE_INSTRUCTIONS, judge_input
        )
        cached_grades = json.loads(await self._cache(cache_key, compute_cache_entry))
        if new_grades:
            return new_grades
        if cached_grades:
            return [Grade(*fields) for fields in cached_grades]
        return await self._judge.grade_statements(judge_input)


async def _grade_prose_assertions(
    task: Task, transcript: Transcript, grade_statements: Callable[[JudgeInput], Awaitable[Sequence[Grade]]]
) -> dict[str, Grade]:
    """Return the grades of the prose assertions of `task` by assertion ID, from one call of `grade_statements`."""
    assertions = [assertion for assertion in task.assertions if assertion.type is AssertionType.PROSE]
    if not assertions:
        return {}
    statements = tuple(map(_format_statement, assertions))
    grades = await grade_statements(JudgeInput(task.prompt, format_transcript(transcript), statements))
    return {assertion.id: grade for assertion, grade in zip(assertions, grades, strict=True)}


def _format_statement(assertion: Assertion) -> str:
    return f"It is not the case that: {assertion.value}" if assertion.negated else assertion.value
