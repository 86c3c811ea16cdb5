"""The fake model's agent role. It is stateless: each turn re-executes the rules against the recorded conversation."""

import json
import re
from collections.abc import Generator
from typing import Any

from demo.model import codex
from demo.model.chat import ChatReply, ChatRequest
from demo.model.rules import Act, Condition, Rule, parse_rules
from demo.model.seeded_random import sample_uniform
from demo.model.word_stems import extract_stems

type ToolCall = tuple[str, dict[str, Any]]  # tool name and arguments
# Yields tool calls and answers, and receives each call's result or the user's next turn through send().
type ActionGenerator = Generator[ToolCall | str, str]

_BUILTIN_AGENT_SKILL = re.compile(r'<skill name=.*? folder="(.*?)">\n(.*)\n</skill>', re.S)
_CLAUDE_CODE_SKILL = re.compile(r"Base directory for this skill: (\S+)\n(.*?)(?:\nARGUMENTS: .*)?\Z", re.S)
_CONTEXT_FILE = re.compile(r'\n{0,2}<file path="[^"\n]*">\n(.*?)\n</file>\n{0,2}', re.S)
_SKILL_CATALOG = re.compile(r"(?:load_skill:|the Skill tool:|### Available skills)\n+((?:- .*\n?)+)")
_CATCH_ALL_DESCRIPTION = re.compile("(any|every) request", re.I)
_CATCH_ALL_SCORE = 100
_LINE_NUMBER_PREFIX = re.compile(r"^ *\d+[\t→]", re.M)  # added by Claude Code's Read tool
_SKILL_RELATIVE_PATH_START = re.compile(r"(?<!\S)(?:\./)?(?=(?:scripts|references|assets)/)")
_PROMPT_PLACEHOLDER_PATTERNS = {"number": r"\d+", "amount": r"\d+\.\d\d", "email": r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+"}


def generate_agent_reply(chat: ChatRequest, seed: str, noise: float) -> ChatReply:
    """Return the next tool call or the final answer for `chat`.

    `seed` determines which probabilistic rules are followed. It is embedded in the call ID, so that later turns of the
    same replay can recover it. `noise` is the probability of skipping a rule.
    """
    actions = _Agent(chat, seed, noise).run_conversation()
    tool_results, later_turns = map(codex.remove_result_header, chat.tool_results), iter(chat.later_turns)
    action = next(actions)
    while (response := next(later_turns if isinstance(action, str) else tool_results, None)) is not None:
        action = actions.send(response)
    if isinstance(action, str):
        return ChatReply(action)
    return ChatReply(tool=action[0], arguments=action[1], call_id=f"call_{seed}_{len(chat.tool_results)}")


class _Agent:
    def __init__(self, chat: ChatRequest, seed: str, noise: float) -> None:
        self._chat = chat
        self._seed = seed
        self._noise = noise
        self._is_claude_code = "Skill" in chat.tool_names or "Bash" in chat.tool_names
        self._is_codex = codex.SHELL_TOOL_NAME in chat.tool_names
        self._skill_directory = ""
        self._last_result = ""
        self._prompt = _CONTEXT_FILE.sub("", codex.SKILL_MENTION.sub("", chat.prompt))
        self._answer_lines: list[str] = []
        self._is_reply = False  # the current prompt replies to a question

    def run_conversation(self) -> ActionGenerator:
        """Follow the rules for each turn of the user. A reply to a question activates only conditional rules."""
        instructions = yield from self._load_instructions()
        while True:
            yield from self._execute_rules(instructions)
            answer = self._pop_answer()
            self._prompt = yield answer
            self._is_reply = "?" in answer

    def _pop_answer(self) -> str:
        lines, self._answer_lines = self._answer_lines, []
        return "\n".join(lines) or "Done."

    def _load_instructions(self) -> Generator[ToolCall, str, str]:
        """Return the body of the loaded or selected skill, followed by the files in the context."""
        texts = [self._chat.system, *self._chat.user_texts]
        context_files = _CONTEXT_FILE.findall("\n".join(texts))
        skill = _find_loaded_skill([_CONTEXT_FILE.sub("\n", text) for text in texts])
        if not skill:
            skill_name = self._select_skill("\n".join(texts))
            if skill_name and self._is_codex:
                manifest_path = codex.find_manifest_path(skill_name, self._chat.system)
                skill = codex.parse_manifest(manifest_path, (yield codex.build_read_call(manifest_path)))
            elif skill_name:
                tool_name = "Skill" if self._is_claude_code else "load_skill"
                tool_result = yield tool_name, {"skill": skill_name}
                skill = _find_loaded_skill([tool_result])
        if skill:
            self._skill_directory, skill_body = skill
            return "\n".join([skill_body, *context_files])
        return "" if self._chat.tool_names else self._chat.system

    def _select_skill(self, text: str) -> str | None:
        """Return the name of the skill in the catalog in `text` that best matches the prompt, if any matches."""
        catalog = _SKILL_CATALOG.search(text)
        if not catalog:
            return None
        prompt_stems = extract_stems(self._prompt)
        scores = {}
        for name, description in re.findall(r"^- (\S+): (.*?)(?: ?\(file: \S+\))?$", catalog[1], re.M):
            scores[name] = len(prompt_stems & extract_stems(description))
            if _CATCH_ALL_DESCRIPTION.search(description):
                scores[name] += _CATCH_ALL_SCORE
        best_name: str = max(scores, key=scores.__getitem__, default="")
        if not scores.get(best_name) or sample_uniform(self._seed, "choice") < self._noise:
            return None
        return best_name

    def _execute_rules(self, text: str) -> ActionGenerator:
        for rule in parse_rules(text):
            if not self._should_follow_rule(rule):
                continue
            if rule.act is Act.SAY:
                self._answer_lines.append(self._substitute_placeholders(rule.subject))
                continue
            if rule.act is Act.ASK:
                self._answer_lines.append(self._substitute_placeholders(rule.subject))
                self._last_result = yield self._pop_answer()
                continue
            tool_name, arguments = self._build_tool_call(rule)
            if tool_name not in self._chat.tool_names:
                continue
            self._last_result = yield tool_name, arguments
            while rule.endless:
                yield tool_name, arguments
            if rule.act is Act.READ:
                yield from self._execute_rules(_LINE_NUMBER_PREFIX.sub("", self._last_result))

    def _should_follow_rule(self, rule: Rule) -> bool:
        if sample_uniform(self._seed, rule) >= rule.rate * (1 - self._noise):
            return False
        if self._is_reply and rule.condition == Condition():
            return False
        return rule.condition.is_satisfied(self._prompt, self._last_result)

    def _build_tool_call(self, rule: Rule) -> ToolCall:
        subject = self._substitute_placeholders(rule.subject)
        if rule.act is Act.CALL:
            arguments_json = self._substitute_placeholders(rule.detail, escape_json=True)
            return self._resolve_tool_name(subject), _parse_json_object(arguments_json)
        if rule.act is Act.RUN:
            command = _SKILL_RELATIVE_PATH_START.sub(f"{self._skill_directory}/", subject)
            if self._is_codex:
                return codex.build_shell_call(command)
            return "Bash" if self._is_claude_code else "bash", {"command": command}
        if rule.act is Act.READ:
            file_path = f"{self._skill_directory}/{subject}" if "/" in subject[1:] else subject
            if self._is_codex:
                return codex.build_read_call(file_path)
            return ("Read", {"file_path": file_path}) if self._is_claude_code else ("read_file", {"path": subject})
        content = self._substitute_placeholders(rule.detail)
        if self._is_codex:
            return codex.build_write_call(subject, content)
        if self._is_claude_code:
            return "Write", {"file_path": subject, "content": content}
        return "write_file", {"path": subject, "content": content}

    def _resolve_tool_name(self, dotted_name: str) -> str:
        """Return the request's name for the tool `dotted_name`, which may have a prefix such as `mcp__server__`."""
        encoded_name = dotted_name.replace(".", "__")
        for tool_name in self._chat.tool_names:
            if f"__{tool_name}".endswith(f"__{encoded_name}"):
                return tool_name
        return encoded_name

    def _substitute_placeholders(self, template: str, escape_json: bool = False) -> str:
        values = {"prompt": self._prompt, "result": self._last_result.strip()}
        for key, value in _parse_json_object(self._last_result).items():
            values[f"result.{key}"] = str(value)
        for name, pattern in _PROMPT_PLACEHOLDER_PATTERNS.items():
            match = re.search(pattern, self._prompt)
            values[name] = match[0] if match else "0"
        if escape_json:
            values = {name: json.dumps(value)[1:-1] for name, value in values.items()}
        return re.sub(r"\{([\w.]+)\}", lambda placeholder: values.get(placeholder[1], placeholder[0]), template)


def _find_loaded_skill(texts: list[str]) -> tuple[str, str] | None:
    """Return the directory and body of the first skill in `texts`."""
    for text in texts:
        match = _BUILTIN_AGENT_SKILL.search(text) or _CLAUDE_CODE_SKILL.search(text)
        if match:
            return match[1], match[2]
        if skill := codex.find_injected_skill(text):
            return skill
    return None


def _parse_json_object(text: str) -> dict[str, Any]:
    """Parse `text`, or return an empty dict if it is not a JSON object."""
    try:
        value = json.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
