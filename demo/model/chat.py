"""Protocol-independent request and reply types."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class ChatRequest:
    system: str = ""
    user_texts: list[str] = field(default_factory=list)  # only those before the first tool call or answer
    call_ids: list[str] = field(default_factory=list)
    tool_results: list[str] = field(default_factory=list)  # each includes any user text that followed it
    tool_names: list[str] = field(default_factory=list)
    later_turns: list[str] = field(default_factory=list)  # the user's text after each answer of the agent

    @property
    def prompt(self) -> str:
        """The last of `user_texts`, ignoring the system reminders that Claude Code adds and Codex's skills."""
        for text in reversed(self.user_texts):
            if not _is_system_reminder(text) and not text.startswith("<skill>\n"):
                return text
        return ""

    def append_user_text(self, text: str) -> None:
        if self.later_turns and not self.later_turns[-1]:
            self.later_turns[-1] = "" if _is_system_reminder(text) else text
        elif self.tool_results:
            self.tool_results[-1] += f"\n{text}"
        else:
            self.user_texts.append(text)


def _is_system_reminder(text: str) -> bool:
    return text.lstrip().startswith("<system-reminder>")


@dataclass(frozen=True)
class ChatReply:
    text: str = ""
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    call_id: str = ""


@dataclass(frozen=True)
class TokenCounts:
    input_tokens: int  # includes cached_tokens
    cached_tokens: int
    output_tokens: int
