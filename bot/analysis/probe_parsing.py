"""Reads a probe from the analyzer's answer. The answer is untrusted, like the edit that it describes."""

from typing import Annotated, Literal

import regex
from pydantic import BaseModel, Field, StringConstraints

from bot.analysis.generated_inputs import MAX_ITEMS, GeneratedInputs, Name, Text, normalize_generated_path
from bot.domain.tasks import Assertion, AssertionType, Command, Task, Tool


class _TypedAssertion(BaseModel):
    type: Literal["contains", "not_contains", "regex", "not_regex"]
    value: Annotated[str, StringConstraints(min_length=1, max_length=500)]
    path: str | None = None


class _Command(BaseModel):
    prefix: Name
    response: Text = ""
    exit_code: int = Field(default=0, ge=0, le=255)

    def build_command(self) -> Command:
        """Models omit the final newline of `response`, which joins it to the output of the next command."""
        response = self.response and self.response.removesuffix("\n") + "\n"
        return Command(self.prefix, None, response, self.exit_code)


class _Tool(BaseModel):
    name: Annotated[str, StringConstraints(pattern=r"^[\w.-]{1,64}$")]
    description: Text = ""
    response: Text | None = None


class ProbeSpecification(GeneratedInputs):
    """A probe as the analyzer writes it. It cannot declare a side effect's class or a live read."""

    prompt: Text = ""
    command: Text = ""
    assertion: _TypedAssertion | Text | None = None
    is_chosen: bool | None = None
    commands: list[_Command] = Field(default=[], max_length=MAX_ITEMS)
    tools: list[_Tool] = Field(default=[], max_length=MAX_ITEMS)
    scenario: Text = ""

    def build_task(self, skill_name: str, label: str) -> Task:
        """Return the probe as a task without an ID, with its assertion named `label`. Raises ValueError."""
        if not (self.prompt or self.command).strip():
            raise ValueError("the probe has no prompt")
        if self.is_chosen is not None:
            choice = Assertion(AssertionType.SKILL_CHOSEN, skill_name, negated=not self.is_chosen, label=label)
            return Task("", self.prompt, (choice,), is_trigger=True, is_drafted=True)
        tool_by_name = {tool.name: tool for tool in self.tools}
        return Task(
            "",
            self.prompt or f"Run `{self.command}`.",
            (self._build_assertion(label),),
            files=self.build_files(),
            tools=tuple(Tool(tool.name, tool.description, response=tool.response) for tool in tool_by_name.values()),
            commands=tuple(command.build_command() for command in self.commands),
            is_drafted=True,
            user_facts=self.user_facts,
            scenario=self.scenario,
            command=self.command,
        )

    def _build_assertion(self, label: str) -> Assertion:
        assertion = self.assertion
        if isinstance(assertion, str) and assertion.strip():
            return Assertion(AssertionType.PROSE, assertion, label=assertion)
        if not isinstance(assertion, _TypedAssertion):
            raise ValueError("the probe has no assertion")
        assertion_type = AssertionType(assertion.type.removeprefix("not_"))
        if assertion_type is AssertionType.REGEX:
            try:
                regex.compile(assertion.value)
            except regex.error as error:
                raise ValueError(f"the probe's pattern is not valid: {error}") from None
        return Assertion(
            assertion_type,
            assertion.value,
            negated=assertion.type.startswith("not_"),
            path=normalize_generated_path(assertion.path) if assertion.path else "",
            label=label,
        )
