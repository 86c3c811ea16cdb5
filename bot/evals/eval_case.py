"""The format-independent result of every reader. A case becomes a task, a trigger task, or both."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from unicodedata import normalize

from bot.domain.digest import compute_digest
from bot.domain.errors import UnreadableError
from bot.domain.files import File
from bot.domain.tasks import Assertion, AssertionType, Command, Task, Tool
from bot.evals.assertion_builders import (
    build_prose_assertion,
    build_skill_chosen_assertion,
    restrict_to_turn,
    shorten_label,
)
from bot.evals.document_node import DocumentNode
from bot.evals.errors import UnsupportedError
from bot.evals.workspace import Workspace
from bot.text.tool_names import normalize_tool_name

MAX_CASES_PER_SKILL = 1_000
MAX_CHECKS_PER_CASE = 200
MAX_TURNS_PER_CASE = 20

_ANSWER_ASSERTION_TYPES = (AssertionType.CONTAINS, AssertionType.REGEX, AssertionType.SCRIPT)
_SHELL_TOOL_NAMES = {"bash", "shell"}
# The agent does the work of these tools by other means, so a check on one would have a different meaning.
_CLAUDE_CODE_TOOL_NAMES = set(
    "Read Write Edit MultiEdit NotebookEdit Glob Grep LS Task Agent Skill WebFetch WebSearch AskUserQuestion".split()
)


@dataclass
class EvalCase:
    source_path: str
    id: str = ""
    prompt: str = ""
    assertions: list[Assertion] = field(default_factory=list)
    expected_output: str = ""
    workspace: Workspace = field(default_factory=Workspace)
    grader_files: list[File] = field(default_factory=list)  # Withheld inputs, which script assertions get.
    tools: list[Tool] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    follow_ups: list[str] = field(default_factory=list)
    user_facts: str = ""
    setup_commands: list[str] = field(default_factory=list)
    scenario: str = ""
    context_paths: list[str] = field(default_factory=list)
    command: str = ""
    declared_skill: str = ""  # The skill under test, according to the definition.
    should_trigger: bool | None = None
    expected_skills: list[str] = field(default_factory=list)
    forbids_other_skills: bool = False  # Only `expected_skills` may trigger.
    forbidden_skills: list[str] = field(default_factory=list)
    skipped_checks: list[str] = field(default_factory=list)
    unmet_requirements: list[str] = field(default_factory=list)  # The inputs and set-up that are unavailable.
    skip_reason: str = ""  # Why the case produces no task.

    @property
    def name(self) -> str:
        """`id` as a single token that a comment can refer to. It falls back to the first words of `prompt`."""
        normalized_id = normalize("NFC", self.id.strip()[:100])
        if re.fullmatch(r"[\w.:+/-]+", normalized_id):
            return normalized_id
        prompt_prefix = normalize("NFC", self.prompt[:200])[:48]
        words = re.findall(r"\w+", normalized_id.lower()) or re.findall(r"\w+", prompt_prefix.lower())[:6]
        return "-".join(words) or compute_digest(self.prompt)[:8]

    def add_assertions(self, *assertions: Assertion) -> None:
        self.assertions += assertions
        if len(self.assertions) > MAX_CHECKS_PER_CASE:
            cause = f"case {self.name} has more than the limit of {MAX_CHECKS_PER_CASE} checks"
            raise UnreadableError(self.source_path, cause)

    def add_trigger_expectations(self, expected_skills: DocumentNode, forbidden_skills: DocumentNode) -> None:
        self.expected_skills += map(strip_plugin_prefix, expected_skills.read_strings())
        self.forbidden_skills += map(strip_plugin_prefix, forbidden_skills.read_strings())

    def read_should_trigger(self, node: DocumentNode) -> None:
        """Set `should_trigger` from `node`, unless `node` is empty."""
        if node:
            self.should_trigger = node.read_bool()

    def set_turns(self, messages: Sequence[str]) -> None:
        """Use the first of the user's `messages` as the prompt, and the others as follow-ups."""
        if not messages or not all(map(str.strip, messages)):
            raise UnsupportedError("it has a turn with no text")
        if len(messages) > MAX_TURNS_PER_CASE:
            raise UnsupportedError(f"it has more than the limit of {MAX_TURNS_PER_CASE} turns")
        self.prompt, *self.follow_ups = messages

    @contextmanager
    def restrict_new_assertions(self, turn: int | None = None) -> Iterator[None]:
        """Restrict the assertions that the block adds to `turn`.

        By default, only those on the answer are restricted, to the last turn, which is what most other tools grade.
        """
        start_index = len(self.assertions)
        yield
        new_assertions, self.assertions = self.assertions[start_index:], self.assertions[:start_index]
        turn_count = len(self.follow_ups) + 1
        for assertion in new_assertions:
            with self.skip_if_unsupported(assertion.label):
                if turn is not None:
                    assertion = restrict_to_turn(assertion, turn, turn_count)
                elif assertion.type in _ANSWER_ASSERTION_TYPES and not assertion.turn:
                    assertion = restrict_to_turn(assertion, turn_count, turn_count)
                self.assertions.append(assertion)

    def skip_part(self, description: str, reason: str) -> None:
        self.skipped_checks.append(f"{shorten_label(description)}: {reason}")

    def skip_fields(self, *nodes: DocumentNode) -> None:
        """Record each of `nodes` that has a value as skipped."""
        for node in nodes:
            if node:
                self.skip_part(f"`{node.keys[-1]}`", "Referee does not read this key")

    def skip_unknown_fields(self, node: DocumentNode, known_keys: Collection[str]) -> None:
        self.skip_fields(*node.list_unknown_fields(known_keys))

    @contextmanager
    def skip_if_unsupported(self, description: str) -> Iterator[None]:
        """Suppress an UnsupportedError in the block, and record `description` as skipped for that reason."""
        try:
            yield
        except UnsupportedError as error:
            self.skip_part(description, str(error))

    @contextmanager
    def require_support(self, description: str) -> Iterator[None]:
        """Suppress an UnsupportedError in the block, and record that the case cannot run without `description`."""
        try:
            yield
        except UnsupportedError as error:
            self.skip_part(description, str(error))
            self.unmet_requirements.append(self.skipped_checks[-1])

    def resolve_tool_name(self, name: str, *, require_declared: bool = False) -> str:
        """Return the name that the tool `name` has in a replay.

        With `require_declared`, raise UnsupportedError unless it is the shell or one of `tools`.
        """
        tool_names = [tool.name for tool in self.tools]
        for tool_name in [name] if name in tool_names else tool_names:
            if normalize_tool_name(tool_name) == normalize_tool_name(name):
                return tool_name
        if name.lower() in _SHELL_TOOL_NAMES:
            return "bash"
        if require_declared or name in _CLAUDE_CODE_TOOL_NAMES or name.startswith("mcp__"):
            raise UnsupportedError(f"the task offers no tool named {shorten_label(name)}")
        return name

    def build_tasks(self, skill_name: str, known_names: set[str]) -> list[Task]:
        """Convert this case to tasks for `skill_name`. `known_names` are all the names that refer to that skill."""
        should_trigger = self._infer_should_trigger(known_names)
        skipped_checks = [*self.skipped_checks, *self._describe_other_skill_expectations(known_names)]
        assertions = tuple(dict.fromkeys(map(self._add_grader_files, self.assertions)))
        if not assertions and self.expected_output.strip():
            assertions = (build_prose_assertion(self.expected_output),)
        if should_trigger is not None and self.follow_ups:  # The skill may be meant for a later turn.
            skipped_checks.append("the choice of the skill: a trigger task has only one turn")
            should_trigger = None
        if should_trigger is False:  # The assertions describe a run without the skill, but a replay loads the skill.
            for assertion in assertions:
                skipped_checks.append(f"{assertion.label}: only the choice is replayed, as the skill must not trigger")
            assertions = ()
        skip_reason = self._find_task_skip_reason(has_assertions=bool(assertions))
        if should_trigger is None and not assertions and not skip_reason:
            skipped_checks.append("no check to run: only finishing and side effects are compared")

        base_task = Task(f"{skill_name}/{self.name}", self.prompt, source_path=self.source_path)
        tasks = []
        if assertions or should_trigger is None:
            tasks.append(replace(self._add_environment(base_task), assertions=assertions, skip_reason=skip_reason))
        if should_trigger is not None:
            task_id = f"{base_task.id}:trigger" if tasks else base_task.id
            assertion = build_skill_chosen_assertion(skill_name, negated=not should_trigger)
            tasks.append(replace(base_task, id=task_id, assertions=(assertion,), is_trigger=True))
        tasks[0] = replace(tasks[0], skipped_checks=tuple(dict.fromkeys(skipped_checks)))
        return tasks

    def _add_grader_files(self, assertion: Assertion) -> Assertion:
        if assertion.type is not AssertionType.SCRIPT:
            return assertion
        return replace(assertion, files=(*self.grader_files, *assertion.files))

    def _add_environment(self, task: Task) -> Task:
        return replace(
            task,
            files=self.workspace.list_files(),
            tools=tuple(self.tools),
            commands=tuple(self.commands),
            user_facts=self.user_facts,
            follow_ups=tuple(self.follow_ups),
            setup_commands=tuple(self.setup_commands),
            scenario=self.scenario,
            context_paths=tuple(self.context_paths),
            command=self.command,
        )

    def _find_task_skip_reason(self, *, has_assertions: bool) -> str:
        """Return why a replay of this case would measure nothing that its author meant, or "" if it can run."""
        if self.unmet_requirements:
            return self.unmet_requirements[0]
        if self.skipped_checks and not has_assertions:
            return f"none of its checks can run ({self.skipped_checks[0]})"
        return ""

    def _infer_should_trigger(self, known_names: set[str]) -> bool | None:
        if self.should_trigger is not None:
            return self.should_trigger
        if not known_names.isdisjoint(self.forbidden_skills):
            return False
        if not known_names.isdisjoint(self.expected_skills):
            return True
        return False if self.forbids_other_skills else None

    def _describe_other_skill_expectations(self, known_names: set[str]) -> Iterator[str]:
        for verb, skill_names in (("chooses", self.expected_skills), ("does not choose", self.forbidden_skills)):
            for name in skill_names:
                if name not in known_names:
                    yield f"{verb} {shorten_label(name)}: only the choice of this skill is checked"


def strip_plugin_prefix(skill_name: str) -> str:
    """Return `name` for the `skill_name` `plugin:name`."""
    return skill_name.strip().rpartition(":")[2]


def assign_unique_ids(cases: Sequence[EvalCase]) -> list[EvalCase]:
    """Return `cases` with distinct names.

    Duplicates get a suffix that depends on their prompt, not on their order. The IDs in an earlier file are preserved.
    """
    count_by_path_and_name = Counter((case.source_path, case.name) for case in cases)
    used_names: set[str] = set()
    unique_cases = []
    for case in cases:
        name = case.name
        if count_by_path_and_name[case.source_path, name] > 1 or name in used_names:
            name = f"{name[:80]}-{compute_digest(case.prompt)[:6]}"
        if name in used_names or f"{name}:trigger" in used_names:
            name = f"{name[:80]}-{len(used_names)}"
        used_names |= {name, f"{name}:trigger"}
        unique_cases.append(case if name == case.name else replace(case, id=name))
    return unique_cases
