"""Parsing and validation of `.github/referee.yml`. `python -m bot.skills.settings` prints its JSON Schema."""

import difflib
import json
import re
import sys
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, ValidationError
from pydantic_core import ErrorDetails

from bot.domain.errors import RefereeError, UnreadableError
from bot.domain.policy import Policy
from bot.domain.settings import PolicySettings, ReviewTrigger, Settings
from bot.domain.usage import Budget
from bot.git.tree import Tree
from bot.parsing.documents import find_yaml_line, load_yaml
from bot.text.globs import MAX_BRACE_EXPANSIONS, matches_glob

SETTINGS_PATHS = (".github/referee.yml", ".github/referee.yaml")
MAX_LIST_LENGTH = 500
_OPERATOR_KEYWORDS = {"model", "judge", "provider", "endpoint", "url", "host", "hosts", "key", "harness", "sandbox"}


def _normalize_glob(pattern: str) -> str:
    if pattern.startswith("!"):
        raise ValueError("should not be negated with `!`")
    normalized_pattern = pattern.removeprefix("./").strip("/")
    try:
        matches_glob("", normalized_pattern)
    except ValueError:
        raise ValueError(f"should expand to at most {MAX_BRACE_EXPANSIONS} patterns") from None
    return normalized_pattern


_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
_Glob = Annotated[_Text, AfterValidator(_normalize_glob)]


class _Section(BaseModel):
    # The names and docstrings of subclasses are published in docs/referee.schema.json.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class BudgetSection(_Section):
    """Limits for one review. Each can only lower the operator's."""

    replays: int | None = Field(default=None, ge=0)
    tokens: int | None = Field(default=None, ge=0)
    usd: float | None = Field(default=None, ge=0)


class PolicySection(_Section):
    """How replays run."""

    id: str = Field(default=PolicySettings.id, min_length=1, max_length=64, coerce_numbers_to_str=True)
    """A name for this policy. Changing it sets all stored replays aside."""
    steps: int = Field(default=PolicySettings.steps, ge=0, le=200)
    """Model calls that one replay may make."""
    timeout: float = Field(default=PolicySettings.timeout, gt=0, le=3600)
    """Seconds that one replay may take."""
    temperature: float | None = Field(default=None, ge=0, le=2)
    max_tokens: int | None = Field(default=None, ge=1, le=1_000_000)
    """For one answer of the model."""
    inert: bool = False
    """Must be false: only the regrading of stored replays is inert."""


class MutedTask(_Section):
    """A task that is not replayed."""

    task: _Text
    """Its ID, as reports show it: SKILL/TASK."""
    reason: _Text


class SettingsFile(_Section):
    """A repository's settings for Skill Referee, read from the base branch."""

    mode: Literal["enforce", "advisory"] = "enforce"
    """advisory: a block or a hold is reported, and does not stop the merge."""
    untested: Literal["report", "hold", "allow"] = "report"
    """report: list an untested change and pass. hold: hold it. allow: also pass a skill that nothing exercised."""
    exclude: list[_Glob] = Field(default=[], max_length=MAX_LIST_LENGTH)
    """Globs, from the repository root, of the files and directories that are not reviewed."""
    mute: list[MutedTask] = Field(default=[], max_length=MAX_LIST_LENGTH)
    """Tasks that are not replayed. A review that skips one shows its reason."""
    review_on: ReviewTrigger = ReviewTrigger.PUSH
    """What lets a review call a model: each push, the label `review_label`, or a comment. Static checks always run."""
    review_label: _Text = Field(default=Settings.review_label, max_length=50)
    """The label for `review_on: label`."""
    summary_comment: bool = True
    """Whether to post a comment that summarizes the review."""
    probes: int = Field(default=Settings.probes_per_skill, ge=0, le=50)
    """The most probes that test the changes of one skill."""
    hard_calls: Literal["default", "strict"] = "default"
    """strict: block a hard call that the parent does not instruct at first sight, with no control."""
    controls: bool = True
    """false: never replay the parent to explain a failure; contested pairs are held."""
    self_approval: bool = False
    """Whether an author may approve the holds of their own pull request."""
    ablation: bool = True
    """Whether to look for the hunk behind a regression without being asked."""
    budget: BudgetSection | None = None
    policy: PolicySection = PolicySection()
    control: PolicySection | None = None
    """The policy of the parent's replays. Whatever it states must equal `policy`."""


class _SettingsViolation(NamedTuple):
    key_path: tuple[str, str]
    message: str


def find_settings_path(tree: Tree) -> str | None:
    return next(filter(tree.has_file, SETTINGS_PATHS), None)


def read_settings(tree: Tree) -> Settings:
    """Return the settings in `tree`, or the defaults if it has none. Raise UnreadableError if they are invalid."""
    path = find_settings_path(tree)
    if path is None:
        return Settings()
    if all(map(tree.has_file, SETTINGS_PATHS)):
        raise UnreadableError(SETTINGS_PATHS[1], f"is beside {SETTINGS_PATHS[0]}; keep only one of them")
    settings_file = _parse_settings_file(path, tree.read_bytes(path))
    return Settings(
        advisory=settings_file.mode == "advisory",
        allow_untested=settings_file.untested == "allow",
        strict_hard_calls=settings_file.hard_calls == "strict",
        controls=settings_file.controls,
        self_approval=settings_file.self_approval,
        ablation=settings_file.ablation,
        budget=_build_budget(settings_file.budget) if settings_file.budget else None,
        policy=PolicySettings(**settings_file.policy.model_dump(exclude={"inert"})),
        hold_untested=settings_file.untested == "hold",
        excluded_paths=tuple(settings_file.exclude),
        muted_tasks=tuple((muted.task, muted.reason) for muted in settings_file.mute),
        review_on=settings_file.review_on,
        review_label=settings_file.review_label,
        summary_comment=settings_file.summary_comment,
        probes_per_skill=settings_file.probes,
    )


def render_json_schema() -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | SettingsFile.model_json_schema() | {"title": SETTINGS_PATHS[0]}, indent=2) + "\n"


def _parse_settings_file(path: str, content: bytes) -> SettingsFile:
    try:
        settings_file = SettingsFile.model_validate(_drop_null_values(load_yaml(path, content)))
    except ValidationError as error:
        details = error.errors()[0]
        line_number = find_yaml_line(path, content, details["loc"])
        raise UnreadableError(path, _describe_validation_error(details), line_number) from None
    violation = _find_invalid_policy(settings_file) or _find_control_mismatch(settings_file)
    if violation:
        raise UnreadableError(path, violation.message, find_yaml_line(path, content, violation.key_path))
    return settings_file


def _build_budget(section: BudgetSection) -> Budget:
    """Convert `section`. An omitted limit becomes `sys.maxsize`, so that it does not lower the operator's."""
    limits: dict[str, Any] = dict.fromkeys(BudgetSection.model_fields, sys.maxsize)
    return Budget(**limits | section.model_dump(exclude_none=True))


def _drop_null_values(document: Any) -> Any:
    """Treat an empty `document`, or a top-level key whose lines are all commented out, as unset."""
    if document is None:
        return {}
    if isinstance(document, dict):
        return {key: value for key, value in document.items() if value is not None}
    return document


def _find_invalid_policy(settings_file: SettingsFile) -> _SettingsViolation | None:
    """Return a violation if `policy` or `control` never runs the agent, which would make a control meaningless."""
    for name, section in (("policy", settings_file.policy), ("control", settings_file.control)):
        if section is None:
            continue
        key_path = (name, "inert" if section.inert else "steps")
        try:
            Policy(section.id, "", None, section.steps, section.timeout, inert=section.inert)
        except RefereeError as error:
            return _SettingsViolation(key_path, str(error))
        if section.inert:
            message = f"`{name}` is inert, so it never runs the agent. A control that cannot differ proves nothing."
            return _SettingsViolation(key_path, message)
    return None


def _find_control_mismatch(settings_file: SettingsFile) -> _SettingsViolation | None:
    """Return a violation if a field that is set in `control` differs from the same field of `policy`."""
    if settings_file.control is None:
        return None
    for field, control_value in settings_file.control.model_dump(exclude_unset=True).items():
        policy_value = getattr(settings_file.policy, field)
        if control_value != policy_value:
            message = (
                f"`control.{field}` is {control_value}, but `policy.{field}` is {policy_value}. "
                "Both sides must run under one policy, or the control proves nothing."
            )
            return _SettingsViolation(("control", field), message)
    return None


def _describe_validation_error(details: ErrorDetails) -> str:
    key = ".".join(map(str, details["loc"]))
    if details["type"] == "model_type":
        subject = f"`{key}`" if key else "the file"
        return f"{subject} must hold `key: value` lines"
    if details["type"] == "extra_forbidden":
        return _describe_unknown_key(key, str(details["loc"][-1]))
    if details["type"] == "missing":
        return f"`{key}` is missing"
    constraint = re.sub(r"^(?:Input|String|List|Value error,) ", "", details["msg"])
    return f"`{key}` {constraint}, not {details['input']!r:.60}"


def _describe_unknown_key(key: str, field_name: str) -> str:
    """Return the error message for the dotted `key`, whose last component is `field_name`."""
    normalized_name = field_name.lower().replace("-", "_")
    if _OPERATOR_KEYWORDS.intersection(normalized_name.split("_")):
        return f"unknown key `{key}`: models, endpoints and sandboxes are set by the operator, never by a repository"
    sections: dict[str, type[_Section]] = {"": SettingsFile, "budget.": BudgetSection, "policy.": PolicySection}
    key_by_field = {field: prefix + field for prefix, section in sections.items() for field in section.model_fields}
    if close_matches := difflib.get_close_matches(normalized_name, key_by_field, n=1):
        return f"unknown key `{key}`; did you mean `{key_by_field[close_matches[0]]}`?"
    return f"unknown key `{key}`; the keys are {', '.join(key_by_field.values())}"


if __name__ == "__main__":
    print(render_json_schema(), end="")
