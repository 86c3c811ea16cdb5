"""A model with no noise and no skill of its own, so that every hold comes from a rule and every token from the plan.

The agent gives one constant answer, after reading every file that the skill names if `reads_files` is set. The judge
passes every statement. A prompt that the parent commit has never goes to a skill that the commit adds. The analyzer
reports each hunk as a changed rule and writes as many probes as it is asked for, which overstates their cost: real
hunks are often editorial.
"""

import json
import posixpath
import re
from collections import Counter
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from benchmarks.history.commits import Commit
from bot.domain.usage import CHARACTERS_PER_TOKEN
from demo.model.analyzer_request import PromptHunk, parse_analyzer_prompt
from demo.model.word_stems import extract_stems

ANSWER = "Here is the result."
# What a real model would write, for the price.
OUTPUT_TOKENS_BY_ROLE = {"agent": 300, "judge": 200, "analyzer": 1500, "drafter": 800}
DEFAULT_OUTPUT_TOKENS = 100

_INTERPRETER_BY_SUFFIX = {".py": "python3", ".sh": "bash", ".js": "node", ".mjs": "node"}
_LINKED_PATH = re.compile(r"(?<![\w:/.-])(?:\.\./|\./)*[\w-][\w./-]*\.(?:md|txt|py|sh|js|ts|json|ya?ml)\b")

type JsonObject = dict[str, Any]


class HistoryModel(Starlette):
    def __init__(self, reads_files: bool) -> None:
        self.input_tokens: Counter[str] = Counter()  # by role
        self.output_token_count = 0
        self._reads_files = reads_files
        self._choice_by_request: dict[tuple[str, frozenset[str]], str | None] = {}
        self._commit: Commit | None = None
        self._added_names: set[str] = set()
        super().__init__(routes=[Route("/v1/chat/completions", self._complete_chat, methods=["POST"])])

    def start_commit(self, commit: Commit) -> None:
        self._commit, self._added_names = commit, commit.list_added_skill_names()
        self.input_tokens, self.output_token_count, self._choice_by_request = Counter(), 0, {}

    async def _complete_chat(self, request: Request) -> JSONResponse:
        body, role = await request.json(), request.headers["x-referee-role"]
        texts = [message.get("content") or "" for message in body["messages"]]
        input_tokens = (sum(map(len, texts)) + len(json.dumps(body.get("tools", "")))) // CHARACTERS_PER_TOKEN
        output_tokens = OUTPUT_TOKENS_BY_ROLE.get(role, DEFAULT_OUTPUT_TOKENS)
        self.input_tokens[role] += input_tokens
        self.output_token_count += output_tokens
        calls = self._select_calls(body, texts[0], texts[1]) if role == "agent" and len(texts) == 2 else []
        message = {
            "role": "assistant",
            "content": None if calls else _write_answer(role, texts[0], texts[-1]),
            "tool_calls": [
                {"id": f"call{index}", "type": "function", "function": {"name": name, "arguments": json.dumps(value)}}
                for index, (name, value) in enumerate(calls)
            ],
        }
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
        usage = {
            "prompt_tokens": input_tokens,
            "completion_tokens": output_tokens,
            "total_tokens": input_tokens + output_tokens,
        }
        return JSONResponse(
            {"id": "1", "object": "chat.completion", "created": 1, "model": "fake", "choices": [choice], "usage": usage}
        )

    def _select_calls(self, body: JsonObject, system_prompt: str, prompt: str) -> list[tuple[str, JsonObject]]:
        if any(tool["function"]["name"] == "load_skill" for tool in body.get("tools", ())):
            name = self._choose_skill(dict(re.findall(r"^- (\S+): (.*)", system_prompt, re.MULTILINE)), prompt)
            return [("load_skill", {"skill": name})] if name else []
        skill = re.search(r'<skill name=".*?" \w+="(.*?)">(.*)', system_prompt, re.DOTALL)
        if not (skill and self._reads_files):
            return []
        paths = set(_LINKED_PATH.findall(skill[2].replace(f"{skill[1]}/", ""))) - {"SKILL.md"}
        return [("read_file", {"path": f"{skill[1]}/{path}"}) for path in sorted(paths)]

    def _choose_skill(self, description_by_name: dict[str, str], prompt: str) -> str | None:
        """Return the skill that shares the most words with `prompt`. Both sides of a pair get the same answer."""
        stems = extract_stems(prompt)
        scores = {name: len(stems & extract_stems(f"{name} {text}")) for name, text in description_by_name.items()}
        best_name = max(sorted(scores), key=scores.__getitem__, default=None)
        if best_name in self._added_names and self._commit and self._commit.has_text_in_parent(_find_phrase(prompt)):
            best_name = max(sorted(scores.keys() - self._added_names), key=scores.__getitem__, default=None)
        choice = best_name if best_name and scores[best_name] > 2 else None
        return self._choice_by_request.setdefault((prompt, frozenset(description_by_name)), choice)


def _find_phrase(prompt: str) -> str:
    """Return the longest part of the first line of `prompt` that JSON and YAML would not escape."""
    phrases: list[str] = re.findall(r"[A-Za-z0-9 ,.-]*", prompt.partition("\n")[0])
    return max(phrases, key=len)[:60]


def _write_answer(role: str, system_prompt: str, prompt: str) -> str:
    match role:
        case "judge":
            count = int(re.findall(r"Write (\d+) line", prompt)[-1])
            return "\n".join(
                json.dumps({"id": index + 1, "quote": ANSWER, "verdict": "pass"}) for index in range(count)
            )
        case "drafter":
            topic = " ".join(prompt.split("\n", 2)[:2])[:300]
            tasks = [
                {"prompt": f"Case {number} of {topic}", "assertions": ["Follows the skill."]} for number in range(4)
            ]
            return "\n".join(map(json.dumps, tasks))
        case "analyzer":
            probe_count = int(re.findall(r"for the first (\d+) changes", system_prompt)[0])
            hunks = parse_analyzer_prompt(prompt).hunks
            return json.dumps(
                {"changes": [_describe_hunk(hunk, index < probe_count) for index, hunk in enumerate(hunks)]}
            )
        case "user":
            return json.dumps({"reply": None})
    return ANSWER


def _describe_hunk(hunk: PromptHunk, has_probe: bool) -> JsonObject:
    parent_quote, head_quote = (max(text.split("\n"), key=len)[:200].strip() for text in (hunk.removed, hunk.added))
    kind = "added"
    if parent_quote:
        kind = "replaced" if head_quote else "removed"
    probe = {"prompt": f"A request that rests on hunk {hunk.id}.", "assertion": "Follows the rule."}
    if interpreter := _INTERPRETER_BY_SUFFIX.get(posixpath.splitext(hunk.path)[1]):
        probe = {"command": f"{interpreter} ${{CLAUDE_SKILL_DIR}}/{hunk.path} --help", "assertion": "Prints its usage."}
    return {
        "hunks": [hunk.id],
        "kind": kind,
        "category": "fact",
        "parent_quote": parent_quote,
        "head_quote": head_quote,
        "probe": probe if has_probe else None,
    }
