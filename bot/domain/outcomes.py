"""The enumerations in a row of a report."""

from enum import StrEnum


class Verdict(StrEnum):
    PASS = "pass"
    WARN = "warn"
    BLOCK = "block"


class Outcome(StrEnum):
    """Worst first."""

    REGRESSION = "regression"
    ERROR = "error"
    HELD = "held"
    CHANGED = "changed"
    NOT_TESTED = "not_tested"
    DRIFT = "drift"
    NOISY = "noisy"
    ALREADY_FAILING = "already_failing"
    IMPROVED = "improved"
    SAME = "same"

    @property
    def verdict(self) -> Verdict:
        if self is Outcome.REGRESSION:
            return Verdict.BLOCK
        return Verdict.WARN if self in (Outcome.ERROR, Outcome.HELD) else Verdict.PASS


class DecidedBy(StrEnum):
    PLAN = "plan"
    SCREEN = "screen"
    CONTROL = "control"
    LEVEL0 = "level0"
    DRIFT = "drift"
    GRADER = "grader"
    BUDGET = "budget"
    ERROR = "error"


class ControlOutcome(StrEnum):
    AGREES = "agrees"
    DIVERGES = "diverges"


class Reason(StrEnum):
    """A row's `reason_code`."""

    # From replays
    PASSED = "passed"
    IMPROVED = "improved"
    PARENT_VARIES = "parent_varies"
    RARE_FAILURE = "rare_failure"
    ALREADY_FAILING = "already_failing"
    DRIFT = "drift"
    CHECK_BROKEN = "check_broken"
    LESS_RELIABLE = "less_reliable"
    SUSPECT = "suspect"
    NEW_HARD_CALL = "new_hard_call"
    DROPPED_HARD_CALL = "dropped_hard_call"
    RETARGETED_HARD_CALL = "retargeted_hard_call"
    UNCONFIRMED_HARD_CALL = "unconfirmed_hard_call"
    REPEATED_HARD_CALL = "repeated_hard_call"
    REDUCED_HARD_CALL = "reduced_hard_call"
    ADDED_CHECK_FAILS = "added_check_fails"
    INTENDED_CHANGE = "intended_change"
    DRAFTED_CHECK_BROKEN = "drafted_check_broken"
    CONTROLS_OFF = "controls_off"
    GRADER_UNCERTIFIED = "grader_uncertified"
    GRADER_NONDETERMINISTIC = "grader_nondeterministic"
    DRIFT_UNAVAILABLE = "drift_unavailable"
    MASS_DRIFT = "mass_drift"
    NOT_EXERCISED = "not_exercised"
    OUT_OF_BUDGET = "out_of_budget"
    NOT_MEASURED = "not_measured"
    BEHAVIOR_CHANGED = "behavior_changed"
    # From the change analysis
    UNDECLARED_CHANGE = "undeclared_change"
    # From the static checks
    LINT_AUTOMATIC_CODE = "lint_automatic_code"
    LINT_CONFLICT_MARKERS = "lint_conflict_markers"
    LINT_CRLF = "lint_crlf"
    LINT_DESCRIPTION_TOO_LONG = "lint_description_too_long"
    LINT_DESCRIPTION_TRUNCATED = "lint_description_truncated"
    LINT_DUPLICATE_NAME = "lint_duplicate_name"
    LINT_HOOK_REMOVED = "lint_hook_removed"
    LINT_INLINE_COMMAND_FAILS = "lint_inline_command_fails"
    LINT_INVALID_MANIFEST = "lint_invalid_manifest"
    LINT_INVALID_YAML = "lint_invalid_yaml"
    LINT_INVISIBLE_CHARACTERS = "lint_invisible_characters"
    LINT_MANIFEST_PATH_MISSING = "lint_manifest_path_missing"
    LINT_MISSING_PATH = "lint_missing_path"
    LINT_NOT_CHECKED = "lint_not_checked"
    LINT_NOT_EXECUTABLE = "lint_not_executable"
    LINT_NOT_INVOCABLE = "lint_not_invocable"
    LINT_SECRET = "lint_secret"
    LINT_SKILL_UNLISTED = "lint_skill_unlisted"
    LINT_SPECIFICATION = "lint_specification"
    LINT_SYNTAX_ERROR = "lint_syntax_error"
    LINT_UNDEFINED_NAME = "lint_undefined_name"
    LINT_UNDEFINED_VARIABLE = "lint_undefined_variable"
    # From the plan
    TASK_NOT_RUNNABLE = "task_not_runnable"
    TASK_REMOVED = "task_removed"
    CHECK_REMOVED = "check_removed"
    SKILL_REMOVED = "skill_removed"
    PERMISSIONS_CHANGED = "permissions_changed"
    SETTINGS_CHANGED = "settings_changed"
    UNLOADABLE = "unloadable"
    UNREADABLE = "unreadable"
    STALE_BASE = "stale_base"
    AWAITING_MAINTAINER = "awaiting_maintainer"
    COULD_NOT_RUN = "could_not_run"
