"""The public JSON of a report. Its keys are documented, so each is written out here."""

import json

from bot.domain.certificates import Certificate
from bot.domain.changes import ChangeResult, Footprint, Suggestion
from bot.domain.counts import PassCount
from bot.domain.files import Location
from bot.domain.policy import Policy
from bot.domain.replays import Call, Transcript, UserMessage
from bot.domain.report import AblationRow, PairResult, ReplayExample, Report
from bot.domain.rows import Finding, Row
from bot.domain.settings import Settings
from bot.domain.usage import Usage

type JsonObject = dict[str, object]


def render_json(report: Report) -> str:
    """Return `report` as ASCII JSON, since a model's text may contain a lone surrogate."""
    document = {
        **_select_fields(report, "verdict", "headline"),
        "changes": [_encode_change(change) for change in report.changes],
        "footprint": [_encode_footprint(footprint) for footprint in report.footprint],
        "suggestions": [_encode_suggestion(suggestion) for suggestion in report.suggestions],
        "proposed_evals": [
            _select_fields(proposal, "skill", "path", "case_count", "content") for proposal in report.proposed_evals
        ],
        "unanalyzed_skills": report.unanalyzed_skills,
        "static_only": report.is_static_only,
        "always_failing_tasks": report.always_failing_task_count,
        "pairs": [_encode_row(row) for row in report.rows],
        "code": report.approval_code,
        **_select_fields(report, "untested", "coverage"),
        "notes": [{"text": note.text, "location": _encode_location(note.location)} for note in report.notes],
        "certificates": [encode_certificate(certificate) for certificate in report.certificates],
        "ablation": [_encode_ablation_row(row) for row in report.ablation],
        "policy": _encode_policy(report.policy),
        "settings": _encode_settings(report.settings),
        "usage": encode_usage(report.usage),
        "reused": report.reused_replay_count,
        **_select_fields(report, "notice", "parent", "head"),
    }
    return json.dumps(document, indent=2)


def encode_certificate(certificate: Certificate) -> JsonObject:
    return {
        "task": certificate.task_digest,
        "assertion": certificate.assertion_id,
        **_select_fields(certificate, "label", "grader"),
        "policy": certificate.policy_digest,
        "regradings": [
            {"replay": regrading.replay_id, **_select_fields(regrading, "original", "replicates")}
            for regrading in certificate.regradings
        ],
        "coarse": certificate.is_single_replay,
        "obstacle": certificate.skip_reason,
        "standing": certificate.status,
        "flips": certificate.flip_count,
        "gradings": certificate.grading_count,
        "flip_rate": certificate.flip_count / certificate.grading_count if certificate.grading_count else None,
    }


def encode_usage(usage: Usage) -> JsonObject:
    return _select_fields(usage, "replays", "tokens", "usd", "cached_tokens", "unpriced_tokens", "judge_calls")


def _encode_change(change: ChangeResult) -> JsonObject:
    return {
        "skill": change.skill,
        **_select_fields(change.location, "path", "start_line", "end_line"),
        **_select_fields(change, "kind", "summary", "status"),
        "pairs": change.pair_ids,
        **_select_fields(change, "category", "behavior"),
        **_encode_sides(change.parent, change.head),
        "tested": change.is_tested,
        **_select_fields(change, "remark", "declaration"),
        "finding": change.finding_id or None,
    }


def _encode_footprint(footprint: Footprint) -> JsonObject:
    names = ("description_tokens", "body_tokens", "replay_tokens", "replay_steps")
    return {
        "skill": footprint.skill,
        "parent": _select_fields(footprint.parent, *names),
        "head": _select_fields(footprint.head, *names),
    }


def _encode_suggestion(suggestion: Suggestion) -> JsonObject:
    return {
        **_select_fields(suggestion.location, "path", "start_line", "end_line"),
        **_select_fields(suggestion, "replacement", "message"),
    }


def _encode_row(row: Row) -> JsonObject:
    """Encode `row` for `pairs[]`, which gives a finding the keys of a pair, with empty values."""
    pair = (
        row if isinstance(row, PairResult) else PairResult("", "", row.outcome, row.reason_code, "", policy_digest="")
    )
    approval = None
    if row.approval:
        approval = {**_select_fields(row.approval, "subject", "login"), "override": row.approval.override_reason}
    return {
        **_select_fields(row, "id", "key", "outcome", "decided_by", "reason_code", "reason"),
        "policy": pair.policy_digest,
        **_encode_sides(pair.parent, pair.head),
        **_select_fields(pair, "parent_strip", "head_strip"),
        "checks": [
            _select_fields(check, "id", "label", "origin", "moved") | _encode_sides(check.parent, check.head)
            for check in pair.checks
        ],
        "side_effects": [
            _select_fields(call, "tool", "effect", "instructed", "moved", "call_count")
            | _encode_sides(call.parent, call.head)
            for call in pair.side_effects
        ],
        "controls": pair.control_ids,
        **_select_fields(pair, "control_outcome", "drafted", "simulated"),
        "location": _encode_location(row.location),
        "exhibit": _encode_example(pair.example),
        "approval": approval,
        "remedy": row.remedy if isinstance(row, Finding) else "",
        "clients": row.clients if isinstance(row, Finding) else (),
    }


def _encode_example(example: ReplayExample | None) -> JsonObject | None:
    if example is None:
        return None
    return {
        **_select_fields(example, "prompt", "check", "quotation", "grader_reason"),
        "parent": _encode_transcript(example.parent),
        "head": _encode_transcript(example.head),
    }


def _encode_transcript(transcript: Transcript | None) -> JsonObject | None:
    if transcript is None:
        return None
    return {
        "steps": [_encode_step(step) for step in transcript.steps],
        "answer": transcript.answer,
        "ending": transcript.stop_reason,
        "chosen": transcript.chosen_skills,
        "touched": transcript.accessed_paths,
        "unsupported": transcript.missing_dependencies,
        "deleted": transcript.deleted_paths,
    }


def _encode_step(step: str | Call | UserMessage) -> str | JsonObject:
    if isinstance(step, str):
        return step
    if isinstance(step, UserMessage):
        return {"user": step.text}
    return _select_fields(step, "tool", "arguments", "result", "effect", "target", "simulated", "live")


def _encode_ablation_row(row: AblationRow) -> JsonObject:
    return {
        **_select_fields(row.hunk.location, "path", "start_line", "end_line"),
        **_select_fields(row.hunk, "removed", "added", "commits", "file_changes"),
        "observed_change": row.observed_change,
        "with_hunk": _encode_count(row.with_hunk),
        "without_hunk": _encode_count(row.without_hunk),
        "pairs": row.pair_ids,
        "co_dropped": [_encode_location(location) for location in row.co_dropped],
        "group": row.group_size,
    }


def _encode_policy(policy: Policy | None) -> JsonObject | None:
    if policy is None:
        return None
    return {
        **_select_fields(policy, "id", "harness", "model", "steps", "timeout", "sandbox", "temperature", "max_tokens"),
        **_select_fields(policy, "judge", "strong_judge", "server", "inert", "digest"),
    }


def _encode_settings(settings: Settings) -> JsonObject:
    return {
        **_select_fields(settings, "advisory", "allow_untested", "strict_hard_calls", "controls"),
        **_select_fields(settings, "self_approval", "ablation", "hold_untested", "excluded_paths"),
        "muted_tasks": dict(settings.muted_tasks),
        **_select_fields(settings, "review_on", "review_label", "summary_comment", "probes_per_skill"),
        "policy": _select_fields(settings.policy, "id", "steps", "timeout", "temperature", "max_tokens"),
    }


def _encode_location(location: Location | None) -> JsonObject | None:
    return _select_fields(location, "path", "start_line", "end_line") if location else None


def _encode_sides(parent: PassCount, head: PassCount) -> JsonObject:
    return {"parent": _encode_count(parent), "head": _encode_count(head)}


def _encode_count(count: PassCount) -> JsonObject:
    return _select_fields(count, "passed", "runs")


def _select_fields(value: object, *names: str) -> JsonObject:
    """Return the attributes `names` of `value`, each under its own name."""
    return {name: getattr(value, name) for name in names}
