"""Lists the rules that an edit changes, with one model call for each skill."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from bot.analysis.analyzer_prompt import build_analyzer_request, is_truncated
from bot.analysis.answer_verification import VerifiedAnswer, verify_answer
from bot.analysis.hunk_groups import group_hunks, is_trivial_hunk
from bot.analysis.lost_terms import find_lost_terms
from bot.analysis.skill_edit import Analysis, Change, EditedHunk, SkillEdit
from bot.domain.cache import AsyncCache
from bot.domain.changes import ChangeKind
from bot.domain.digest import compute_digest
from bot.domain.errors import ContextOverflowError, TruncatedResponseError
from bot.domain.roles import Role
from bot.domain.usage import UsageCallback
from bot.llm.registry import ModelRegistry
from bot.llm.response_parsing import extract_json_objects
from bot.text.phrases import format_excerpt, format_list

MAX_MODEL_CALLS = 2  # the second corrects the first


class _UnusableAnswerError(Exception):
    """Propagates through the cache, so that the next review asks again."""


class ChangeAnalyzer:
    """The analysis of one skill's edit."""

    def __init__(self, edit: SkillEdit, probe_count: int) -> None:
        self._edit = edit
        self._trivial_hunks = {edited_hunk for edited_hunk in edit.hunks if is_trivial_hunk(edited_hunk)}
        text_hunks = [
            edited_hunk
            for edited_hunk in edit.hunks
            if edited_hunk not in self._trivial_hunks and (edited_hunk.hunk.removed or edited_hunk.hunk.added)
        ]
        self._lost_terms = find_lost_terms(text_hunks)
        self.request = build_analyzer_request(edit, group_hunks(text_hunks), self._lost_terms, probe_count)

    @property
    def needs_model(self) -> bool:
        return bool(self.request.group_by_id)

    def compute_cache_key(self, models: ModelRegistry) -> str:
        model = models.get_model(Role.ANALYZER)
        return compute_digest("analysis", models.server_digest, model, self.request.system_prompt, self.request.prompt)

    async def analyze_changes(self, models: ModelRegistry, cache: AsyncCache, record_usage: UsageCallback) -> Analysis:
        """Return the analysis, from `cache` or else from the model. Raises ProviderError in an outage."""
        if not self.needs_model:
            return self.skip_analysis("It is too large to analyze.")
        try:
            answer_json = await cache(
                self.compute_cache_key(models), lambda: self._request_answer(models, record_usage)
            )
        except _UnusableAnswerError:
            changes = self._account_for_hunks(VerifiedAnswer(), "The analyzer gave no usable answer.")
            return Analysis(tuple(changes), is_usable=False)
        answer = self._verify_answer(json.loads(answer_json))
        changes = self._account_for_hunks(answer, "The analysis left it out.")
        return Analysis((*answer.changes, *changes), frozenset(answer.at_risk_task_ids))

    def skip_analysis(self, remark: str) -> Analysis:
        """Return an analysis in which every hunk that needs a model is untested, with `remark` as the cause."""
        return Analysis(tuple(self._account_for_hunks(VerifiedAnswer(), remark)))

    async def _request_answer(self, models: ModelRegistry, record_usage: UsageCallback) -> str:
        prompt = self.request.prompt
        candidates: list[tuple[VerifiedAnswer, Mapping[str, Any]]] = []
        for _ in range(MAX_MODEL_CALLS):
            try:
                text = await models.complete_prompt(Role.ANALYZER, self.request.system_prompt, prompt, record_usage)
            except ContextOverflowError, TruncatedResponseError:
                break
            answer = next(
                (each for each in extract_json_objects(text, "changes") if isinstance(each["changes"], list)), None
            )
            if answer is None:
                continue
            verified = self._verify_answer(answer)
            if verified.changes or verified.editorial_ids or not answer["changes"]:
                candidates.append((verified, answer))
            if not verified.errors:
                break
            errors = "\n".join(verified.errors)
            prompt = f"{self.request.prompt}\n\nYour answer was:\n{text}\n\nCorrect this, and answer in full:\n{errors}"
        if not candidates:
            raise _UnusableAnswerError
        _, best_answer = max(candidates, key=lambda each: (len(each[0].changes), -len(each[0].errors)))
        return json.dumps(best_answer)

    def _verify_answer(self, answer: Mapping[str, Any]) -> VerifiedAnswer:
        group_by_id = self.request.group_by_id
        lossy_ids = {key for key, group in group_by_id.items() if group.representative in self._lost_terms}
        return verify_answer(answer, self._edit, group_by_id, lossy_ids)

    def _account_for_hunks(self, answer: VerifiedAnswer, remark: str) -> Iterator[Change]:
        """Yield a change without a probe for each hunk that no change in `answer` accounts for."""
        id_by_hunk = {member: key for key, group in self.request.group_by_id.items() for member in group.members}
        for edited_hunk in self._edit.hunks:
            hunk_id = id_by_hunk.get(edited_hunk)
            if edited_hunk in self._trivial_hunks:
                yield _build_editorial_change(edited_hunk, "Changes only formatting or a version")
            elif not (edited_hunk.hunk.removed or edited_hunk.hunk.added):
                yield _build_untested_change(edited_hunk, "It is not a text file.")
            elif hunk_id is None or is_truncated(edited_hunk):
                yield _build_untested_change(edited_hunk, "It is too large to analyze in full.")
            elif hunk_id in answer.explained_ids:
                continue
            elif hunk_id in answer.editorial_ids and edited_hunk not in self._lost_terms:
                yield _build_editorial_change(edited_hunk, "Changes only wording or order")
            elif terms := self._lost_terms.get(edited_hunk):
                yield _build_untested_change(edited_hunk, f"{remark} It loses {format_list(terms)}.")
            else:
                yield _build_untested_change(edited_hunk, remark)


def _build_editorial_change(edited_hunk: EditedHunk, summary: str) -> Change:
    return Change(ChangeKind.EDITORIAL, summary, edited_hunk, edited_hunk.hunk.location)


def _build_untested_change(edited_hunk: EditedHunk, remark: str) -> Change:
    hunk = edited_hunk.hunk
    if hunk.removed.strip() and not hunk.added.strip():
        kind, summary = ChangeKind.REMOVED, f"Removes “{format_excerpt(hunk.removed[:400])}”"
    elif hunk.added.strip() and not hunk.removed.strip():
        kind, summary = ChangeKind.ADDED, f"Adds “{format_excerpt(hunk.added[:400])}”"
    elif hunk.removed:
        kind, summary = ChangeKind.REPLACED, f"Replaces “{format_excerpt(hunk.removed[:400])}”"
    else:
        kind, summary = ChangeKind.REPLACED, f"Changes {edited_hunk.path}"
    return Change(kind, summary, edited_hunk, hunk.location, remark=remark)
