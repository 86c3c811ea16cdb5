"""The stored form of transcripts, grades, certificates and reports. Each release reads what earlier ones wrote."""

import json

from bot.domain.certificates import Certificate, Regrading
from bot.domain.changes import ChangeResult, Footprint, ProposedEvals, SideFootprint, Suggestion
from bot.domain.counts import PassCount
from bot.domain.files import File, Location
from bot.domain.plan import Note
from bot.domain.policy import Policy
from bot.domain.replays import Call, Grades, Transcript, UserMessage
from bot.domain.report import AblationRow, CallCounts, CheckCounts, PairResult, ReplayExample, Report
from bot.domain.rows import Approval, ApprovalScope, Finding
from bot.domain.settings import PolicySettings, Settings
from bot.domain.skills import Hunk
from bot.domain.usage import Budget, Usage
from bot.storage.serialization import declare_schema, deserialize_value, get_converter, serialize_value

__all__ = ["deserialize_report", "deserialize_value", "serialize_value"]

_ROW_KEYS = ("id", "key", "outcome", "reason_code", "reason", "location", "decided_by", "approval", "is_outage")

declare_schema(File, "path", "content", "executable", "symlink")
declare_schema(Location, "path", "start_line", "end_line")
declare_schema(Call, "tool", "arguments", "result", "effect", "target", "simulated", "live")
declare_schema(
    Transcript,
    "steps",
    "answer",
    "token_count",
    "model_call_count",
    "environment_files",
    ending="stop_reason",
    written="written_files",
    chosen="chosen_skills",
    touched="accessed_paths",
    unsupported="missing_dependencies",
    deleted="deleted_paths",
)
declare_schema(Grades, "checks", "quotations", "reasons")
declare_schema(Regrading, "original", "replicates", replay="replay_id")
declare_schema(
    Certificate,
    "label",
    "grader",
    "regradings",
    task="task_digest",
    assertion="assertion_id",
    policy="policy_digest",
    coarse="is_single_replay",
    obstacle="skip_reason",
)
declare_schema(
    Policy,
    "id",
    "harness",
    "model",
    "steps",
    "timeout",
    "sandbox",
    "temperature",
    "max_tokens",
    "judge",
    "strong_judge",
    "server",
    "inert",
)
declare_schema(Usage, "replays", "tokens", "usd", "cached_tokens", "unpriced_tokens", "judge_calls")
declare_schema(Budget, "replays", "tokens", "usd")
declare_schema(PolicySettings, "id", "steps", "timeout", "temperature", "max_tokens")
declare_schema(
    Settings,
    "advisory",
    "allow_untested",
    "strict_hard_calls",
    "controls",
    "self_approval",
    "ablation",
    "budget",
    "policy",
    "hold_untested",
    "excluded_paths",
    "muted_tasks",
    "review_on",
    "review_label",
    "summary_comment",
    "probes_per_skill",
)
declare_schema(UserMessage, user_text="text")
declare_schema(
    ChangeResult,
    "skill",
    "location",
    "kind",
    "summary",
    "status",
    "category",
    "behavior",
    "parent",
    "head",
    "pair_ids",
    "remark",
    "declaration",
    "finding_id",
)
declare_schema(SideFootprint, "description_tokens", "body_tokens", "replay_tokens", "replay_steps")
declare_schema(Footprint, "skill", "parent", "head")
declare_schema(Suggestion, "location", "replacement", "message")
declare_schema(ProposedEvals, "skill", "path", "case_count", "content")
declare_schema(Note, "text", "location")
declare_schema(Hunk, "location", "removed", "added", "commits", "file_changes")
declare_schema(PassCount, "passed", "runs")
declare_schema(CheckCounts, "id", "label", "origin", "parent", "head", "moved")
declare_schema(
    CallCounts,
    "tool",
    "effect",
    "parent",
    "head",
    "instructed",
    "moved",
    "head_targets",
    "max_head_call_count",
    "call_count",
)
declare_schema(ReplayExample, "prompt", "check", "quotation", "parent", "head", "grader_reason")
declare_schema(ApprovalScope, "row_id", "path", "terms")
declare_schema(Approval, "subject", "login", "scope", "revoker_login", override="override_reason")
declare_schema(Finding, *_ROW_KEYS, "remedy", "clients")
declare_schema(
    PairResult,
    *_ROW_KEYS,
    "parent",
    "head",
    "parent_strip",
    "head_strip",
    "checks",
    "side_effects",
    "control_outcome",
    "located_text",
    "drafted",
    "simulated",
    policy="policy_digest",
    controls="control_ids",
    exhibit="example",
)
declare_schema(
    AblationRow,
    "hunk",
    "observed_change",
    "with_hunk",
    "without_hunk",
    "co_dropped",
    pairs="pair_ids",
    group="group_size",
)
declare_schema(
    Report,
    "verdict",
    "headline",
    "pairs",
    "findings",
    "untested",
    "coverage",
    "notes",
    "certificates",
    "ablation",
    "policy",
    "settings",
    "usage",
    "notice",
    "parent",
    "head",
    "changes",
    "footprint",
    "suggestions",
    "proposed_evals",
    "unanalyzed_skills",
    "always_failing_task_count",
    "is_static_only",
    code="approval_code",
    reused="reused_replay_count",
)


def deserialize_report(text: str) -> Report:
    stored = json.loads(text)
    if "findings" not in stored:  # Format version 1 lists each finding among the pairs, with an empty policy.
        stored["findings"] = [row for row in stored["pairs"] if not row["policy"]]
        stored["pairs"] = [row for row in stored["pairs"] if row["policy"]]
    return get_converter().structure(stored, Report)
