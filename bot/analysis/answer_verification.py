"""Verifies the analyzer's answer against the diff. The analyzer can be wrong or misled, so code has the last word."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationError

from bot.analysis.hunk_groups import HunkGroup
from bot.analysis.probe_parsing import ProbeSpecification
from bot.analysis.skill_edit import Change, EditedHunk, SkillEdit
from bot.domain.changes import ChangeCategory, ChangeKind
from bot.domain.files import Location
from bot.text.phrases import quote_text
from bot.text.truncation import truncate_to_length

MAX_CHANGES = 100
MAX_SENTENCE_LENGTH = 160

_IGNORED_IN_QUOTES = re.compile(r"[\s`*_>\"'\u2018\u2019\u201c\u201d]+")


def _normalize_label(value: object) -> object:
    return value.strip().lower().replace(" ", "_").replace("-", "_") if isinstance(value, str) else value


class _ReportedChange(BaseModel):
    hunks: list[int] = []
    kind: Annotated[ChangeKind, BeforeValidator(_normalize_label)]
    category: Annotated[ChangeCategory, BeforeValidator(_normalize_label)] = ChangeCategory.REQUIRED_STEP
    weakens_safety: bool | None = None
    parent_quote: str | None = None
    head_quote: str | None = None
    behavior: str | None = None
    summary: str | None = None
    probe: Any = None


@dataclass
class VerifiedAnswer:
    changes: list[Change] = field(default_factory=list)
    explained_ids: set[int] = field(default_factory=set)  # hunks that a verified change accounts for
    editorial_ids: set[int] = field(default_factory=set)  # hunks that the analyzer calls editorial
    at_risk_task_ids: set[str] = field(default_factory=set)
    errors: list[str] = field(default_factory=list)  # for the analyzer to correct


def normalize_quote(text: str) -> str:
    """Return `text` without the spacing, markup and quotation marks that a model does not copy reliably."""
    return _IGNORED_IN_QUOTES.sub("", text).casefold()


def verify_answer(
    answer: Mapping[str, Any], edit: SkillEdit, group_by_id: Mapping[int, HunkGroup], lossy_ids: Collection[int]
) -> VerifiedAnswer:
    """Return what `answer` says of the hunks in `group_by_id`, as far as their text confirms it.

    `lossy_ids` are the hunks that lose a term, and so are never editorial.
    """
    verified = VerifiedAnswer()
    verified.editorial_ids = {int(item) for item in _get_list(answer, "editorial_hunks") if str(item).isdecimal()}
    verified.at_risk_task_ids = set(map(str, _get_list(answer, "tasks_at_risk")))
    for number, item in enumerate(_get_list(answer, "changes")[:MAX_CHANGES], 1):
        try:
            reported = _ReportedChange.model_validate(item)
            hunk_ids = [hunk_id for hunk_id in reported.hunks if hunk_id in group_by_id]
            if reported.kind is ChangeKind.EDITORIAL and not (reported.probe and set(hunk_ids) & set(lossy_ids)):
                verified.editorial_ids.update(hunk_ids)
                continue
            quoted_id = _find_quoted_hunk(reported, [*hunk_ids, *group_by_id], group_by_id)
        except ValueError as error:
            verified.errors.append(f"Change {number}: {_describe_error(error)}.")
            continue
        change = _build_change(reported, edit, group_by_id[quoted_id].representative)
        try:
            if reported.probe:
                label = change.behavior or change.summary
                probe = ProbeSpecification.model_validate(reported.probe).build_task(edit.name, label)
                change = replace(change, probe=probe)
        except ValueError as error:
            verified.errors.append(f"The probe of change {number}: {_describe_error(error)}.")
        verified.changes.append(change)
        verified.explained_ids.update([quoted_id, *hunk_ids])
    for hunk_id in sorted((verified.editorial_ids - verified.explained_ids) & set(lossy_ids)):
        verified.errors.append(f"Hunk {hunk_id} has a `loses` attribute: list it as a change, with a probe.")
    verified.editorial_ids.difference_update(lossy_ids)
    return verified


def _find_quoted_hunk(
    reported: _ReportedChange, candidate_ids: Iterable[int], group_by_id: Mapping[int, HunkGroup]
) -> int:
    """Return the first hunk of `candidate_ids` that contains the change's main quotation. Raises ValueError."""
    hunk_by_id = {hunk_id: group_by_id[hunk_id].representative for hunk_id in candidate_ids}
    parent_ids = [
        key for key, each in hunk_by_id.items() if _contains_quote(each, each.hunk.removed, reported.parent_quote)
    ]
    head_ids = [key for key, each in hunk_by_id.items() if _contains_quote(each, each.hunk.added, reported.head_quote)]
    if reported.kind is ChangeKind.ADDED:
        quoted_ids, key, quote = head_ids, "head_quote", reported.head_quote
    else:
        quoted_ids, key, quote = parent_ids, "parent_quote", reported.parent_quote
    if not quoted_ids:
        raise ValueError(f"{key} {quote_text(quote or '')} is not in the changed lines")
    if reported.kind is ChangeKind.REPLACED:
        if reported.head_quote and not head_ids:
            raise ValueError(f"head_quote {quote_text(reported.head_quote)} is not in the changed lines")
        return next((key for key in parent_ids if key in head_ids), (head_ids or parent_ids)[0])
    return quoted_ids[0]


def _contains_quote(edited_hunk: EditedHunk, changed_text: str, quote: str | None) -> bool:
    """Return whether `quote` overlaps `changed_text`. A wrapped sentence may extend into the hunk's context."""
    needle, before, changed = map(normalize_quote, (quote or "", edited_hunk.text_before, changed_text))
    if not (needle and changed):
        return False
    margin = len(needle) - 1
    return needle in before[max(0, len(before) - margin) :] + changed + normalize_quote(edited_hunk.text_after)[:margin]


def _build_change(reported: _ReportedChange, edit: SkillEdit, edited_hunk: EditedHunk) -> Change:
    kind = reported.kind
    is_still_stated = kind is ChangeKind.REMOVED and normalize_quote(reported.parent_quote or "") in normalize_quote(
        edit.head_manifest
    )
    is_precautionary = kind is ChangeKind.EDITORIAL or is_still_stated
    if kind is ChangeKind.EDITORIAL:
        kind = ChangeKind.REPLACED
    quote = reported.parent_quote or reported.head_quote or ""
    return Change(
        kind=kind,
        summary=_shorten_sentence(reported.summary or f"Changes {quote_text(quote)}"),
        edited_hunk=edited_hunk,
        location=_locate_quote(edited_hunk, reported.head_quote or ""),
        category=ChangeCategory.SAFETY if reported.weakens_safety else reported.category,
        behavior=_shorten_sentence(reported.behavior or ""),
        parent_quote=reported.parent_quote or "",
        weakens_safety=bool(reported.weakens_safety)
        or (reported.category is ChangeCategory.SAFETY and kind is ChangeKind.REMOVED),
        is_precautionary=is_precautionary,
    )


def _locate_quote(edited_hunk: EditedHunk, head_quote: str) -> Location:
    """Return the added lines that contain `head_quote`, or else the location of the whole hunk."""
    location = edited_hunk.hunk.location
    lines = [normalize_quote(line) for line in edited_hunk.hunk.added.split("\n")]
    needle = normalize_quote(head_quote)
    start_offset = "".join(lines).find(needle) if needle else -1
    if start_offset < 0:
        return location
    line_numbers = []
    offset = 0
    for line_number, line in enumerate(lines, location.start_line):
        if offset < start_offset + len(needle) and offset + len(line) > start_offset:
            line_numbers.append(line_number)
        offset += len(line)
    return Location(location.path, line_numbers[0], line_numbers[-1])


def _shorten_sentence(text: str) -> str:
    return truncate_to_length(" ".join(text.split()).rstrip("."), MAX_SENTENCE_LENGTH)


def _describe_error(error: ValueError) -> str:
    if isinstance(error, ValidationError):
        detail = error.errors()[0]
        return f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}"
    return str(error)


def _get_list(answer: Mapping[str, Any], key: str) -> list[Any]:
    value = answer.get(key)
    return value if isinstance(value, list) else []
