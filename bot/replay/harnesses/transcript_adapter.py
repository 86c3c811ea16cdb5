"""Translates one agent's model traffic to the terms of a transcript."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class TranslatedCall:
    tool_name: str
    arguments: Mapping[str, Any]
    chosen_skills: Sequence[str] = ()  # the catalog skills that the call loads
    reads_skill_files: bool = False


class TranscriptAdapter:
    """The default, for an agent whose calls and results are recorded as they are."""

    def check_first_request(self, texts: Sequence[str]) -> Sequence[str]:
        """Return the catalog skills that the agent loaded by itself into `texts`, its system and user prompts.

        Raises SkillLoadError if `texts` lack the skill under test.
        """
        return ()

    def translate_call(self, tool_name: str, arguments: Mapping[str, Any]) -> TranslatedCall:
        return TranslatedCall(tool_name, arguments)

    def translate_result(self, call: TranslatedCall, text: str) -> str:
        return text
