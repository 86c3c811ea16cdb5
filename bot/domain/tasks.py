"""Tasks: a prompt, its files, its tools and its assertions. Every eval format is read into these."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

from bot.domain.digest import compute_digest, declare_digest_keys
from bot.domain.files import File
from bot.domain.side_effects import Effect


class AssertionType(StrEnum):
    """How an assertion is graded. Each comment says what `value` contains."""

    PROSE = "prose"  # a statement, for the judge
    CONTAINS = "contains"  # text in the answer, or in the files that match `path`
    REGEX = "regex"  # a pattern, searched in the same way
    TOOL_USED = "tool_used"  # a tool or command; `arguments` is a pattern for its arguments as JSON
    TOOL_ORDER = "tool_order"  # tools, one a line, that were first called in this order
    FILE_EXISTS = "file_exists"  # a path or glob in the workspace
    DIR_EXISTS = "dir_exists"
    SCRIPT = "script"  # a shell command that must exit 0 in the replay's workspace, with the answer as its input
    SKILL_CHOSEN = "skill_chosen"  # a skill's name; "" matches any skill
    FINISHED = "finished"


class PatternDialect(StrEnum):
    """The regular expression syntax and semantics of an assertion's patterns."""

    PYTHON = "python"  # the `regex` module
    JAVASCRIPT = "javascript"  # ECMAScript; a leading `(?imsuv)` holds the flags
    GO = "go"  # RE2


class AssertionScope(StrEnum):
    """The part of a replay that an assertion examines."""

    DEFAULT = "default"  # the last message of each turn, or the files in the final workspace
    EACH_MESSAGE = "each_message"  # every message of the agent, separately
    JOINED_MESSAGES = "joined_messages"  # every message of the agent, concatenated
    CREATED_FILES = "created_files"  # the files that are not inputs
    FILES_AND_DIRECTORIES = "files_and_directories"
    LF_FILES = "lf_files"  # the files, with CRLF converted to LF


@declare_digest_keys(
    "value", "negated", "ignore_case", "path", "arguments", "files", "dialect", "scope", "turn", kind="type"
)
@dataclass(frozen=True)
class Assertion:
    type: AssertionType
    value: str = ""
    negated: bool = False
    ignore_case: bool = False
    path: str = ""
    arguments: str = ""
    files: tuple[File, ...] = ()  # a script's own files, which the agent never sees
    dialect: PatternDialect = PatternDialect.PYTHON
    scope: AssertionScope = AssertionScope.DEFAULT
    turn: int = 0  # the only declared turn that is examined, counted from 1; 0 means all turns
    label: str = field(default="", compare=False)  # how reports name it; readers always fill it

    @cached_property
    def id(self) -> str:
        return self.type.value if self.type is AssertionType.FINISHED else compute_digest(self)


FINISHED = Assertion(AssertionType.FINISHED, label="finished")


@declare_digest_keys("name", "description", "parameters", "effect", "response", "live")
@dataclass(frozen=True)
class Tool:
    """A tool that the task offers. Nothing real is executed."""

    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict)  # JSON Schema
    effect: Effect | None = None  # None: classified by rule
    response: str | None = None  # None: a model simulates the tool
    live: str | None = None  # a URL whose body is the response


@declare_digest_keys("prefix", "effect", "response", "exit_code")
@dataclass(frozen=True)
class Command:
    """The task's response to an external command that starts with `prefix`."""

    prefix: str
    effect: Effect | None = None
    response: str | None = None
    exit_code: int = 0


@declare_digest_keys(
    "prompt",
    "assertions",
    "files",
    "tools",
    "commands",
    "user_facts",
    "follow_ups",
    "setup_commands",
    "scenario",
    "context_paths",
    "command",
    trigger="is_trigger",
    drafted="is_drafted",
)
@dataclass(frozen=True)
class Task:
    id: str = field(compare=False)  # <skill>/<id>
    prompt: str
    assertions: tuple[Assertion, ...] = ()
    files: tuple[File, ...] = ()  # inputs, by their path in the workspace
    tools: tuple[Tool, ...] = ()
    commands: tuple[Command, ...] = ()
    is_trigger: bool = False  # the agent sees only the catalog, and chooses
    is_drafted: bool = False  # written by a model
    user_facts: str = ""  # what the simulated user knows and wants
    follow_ups: tuple[str, ...] = ()  # the user's later turns, sent as written
    setup_commands: tuple[str, ...] = ()  # run in the workspace before the agent starts
    scenario: str = ""  # the state of the external systems, for the simulator
    context_paths: tuple[str, ...] = ()  # files put in the prompt, each side's own; relative to the skill's directory
    command: str = ""  # replaces the agent: it runs in the workspace, and its output and exit status are the answer
    skip_reason: str = field(default="", compare=False)  # why the task cannot be replayed at all
    skipped_checks: tuple[str, ...] = field(default=(), compare=False)  # each with why it cannot run
    source_path: str = field(default="", compare=False)  # the file that it was read from

    @cached_property
    def digest(self) -> str:
        return compute_digest(self)


@dataclass(frozen=True)
class CoverageGap:
    """A skill that no task covers. Tasks are drafted for it from the parent's text alone."""

    skill: str
    description: str
    body: str
