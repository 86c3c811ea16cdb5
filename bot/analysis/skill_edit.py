"""The input and the output of the change analysis of one skill."""

import posixpath
from dataclasses import dataclass

from bot.domain.changes import ChangeCategory, ChangeKind
from bot.domain.files import Location
from bot.domain.skills import Hunk
from bot.domain.tasks import Task
from bot.skills.references import SCRIPT_SUFFIXES

_PROSE_SUFFIXES = (".md", ".mdx", ".markdown", ".txt", ".rst")


def is_script_path(path: str) -> bool:
    suffix = posixpath.splitext(path)[1].lower()
    return suffix in SCRIPT_SUFFIXES or (
        not suffix and posixpath.basename(posixpath.dirname(path)) in ("scripts", "bin")
    )


@dataclass(frozen=True)
class EditedHunk:
    """A hunk of an instruction file, with its surroundings in the head."""

    hunk: Hunk
    path: str  # relative to the skill's directory
    text_before: str = ""
    text_after: str = ""
    is_reachable: bool = True  # the head mentions the file, so an agent can find it
    is_in_fence: bool = False  # in a fenced block of a Markdown file

    @property
    def is_in_manifest(self) -> bool:
        return self.path == "SKILL.md"

    @property
    def is_script(self) -> bool:
        return is_script_path(self.path)

    @property
    def is_code(self) -> bool:
        """Whether whitespace and punctuation can matter."""
        return self.is_in_fence or posixpath.splitext(self.path)[1].lower() not in _PROSE_SUFFIXES


@dataclass(frozen=True)
class SkillEdit:
    label: str
    name: str
    head_manifest: str  # the whole SKILL.md
    head_paths: tuple[str, ...]  # relative to the skill's directory
    hunks: tuple[EditedHunk, ...]
    committed_tasks: tuple[Task, ...] = ()


@dataclass(frozen=True)
class Change:
    """One rule that the edit changes, or one hunk that changes none."""

    kind: ChangeKind
    summary: str
    edited_hunk: EditedHunk  # the one that contains the quotation
    location: Location
    category: ChangeCategory | None = None
    behavior: str = ""
    parent_quote: str = ""
    weakens_safety: bool = False
    is_precautionary: bool = False  # the analyzer sees no change in effect, but code does not accept that untested
    probe: Task | None = None
    remark: str = ""  # why there is no probe

    @property
    def expects_improvement(self) -> bool:
        """Whether the probe asserts the head's behavior. An exception to a safety rule asserts the parent's."""
        return self.kind is ChangeKind.ADDED and not self.weakens_safety


@dataclass(frozen=True)
class Analysis:
    changes: tuple[Change, ...]  # they account for every hunk
    at_risk_task_ids: frozenset[str] = frozenset()
    is_usable: bool = True  # False if the analyzer's answers could not be read
