"""Parser for the prompt of the analyzer role."""

import json
import re
from dataclasses import dataclass

_HUNK = re.compile(r"^<hunk (?P<attributes>.*)>\n(?P<lines>(?:[ +-].*\n)*)</hunk>", re.M)
_ATTRIBUTE = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*")')


@dataclass(frozen=True)
class PromptHunk:
    id: int
    path: str
    removed: str
    added: str
    is_reachable: bool
    loses_terms: bool


@dataclass(frozen=True)
class AnalyzerInput:
    manifest: str  # the head's SKILL.md
    hunks: tuple[PromptHunk, ...]
    text_by_task_id: dict[str, str]  # the prompt and assertions of each committed task


def parse_analyzer_prompt(prompt: str) -> AnalyzerInput:
    manifest, remainder = split_tagged_section(prompt, "skill")
    task_lines, remainder = split_tagged_section(remainder, "committed_tasks")
    tasks = [json.loads(line) for line in task_lines.split("\n") if line]
    text_by_task_id = {task["id"]: f"{task['prompt']}\n{task['assertions']}" for task in tasks}
    return AnalyzerInput(manifest, tuple(map(_parse_hunk, _HUNK.finditer(remainder))), text_by_task_id)


def split_tagged_section(prompt: str, name: str) -> tuple[str, str]:
    """Return the text between the tags `<name-DIGEST>` in `prompt` ("" if there are none), and the text after them."""
    match = re.search(rf"<({name}-\w+)>\n(.*?)\n</\1>", prompt, re.S)
    return (match[2], prompt[match.end() :]) if match else ("", prompt)


def _parse_hunk(match: re.Match[str]) -> PromptHunk:
    attributes = {name: json.loads(value) for name, value in _ATTRIBUTE.findall(match["attributes"])}
    lines = match["lines"].split("\n")
    return PromptHunk(
        id=int(attributes["id"]),
        path=attributes["file"],
        removed="\n".join(line[1:] for line in lines if line.startswith("-")),
        added="\n".join(line[1:] for line in lines if line.startswith("+")),
        is_reachable=attributes.get("reachable") != "false",
        loses_terms="loses" in attributes,
    )
