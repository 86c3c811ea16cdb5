"""Skills, as the agent sees them."""

import posixpath
from dataclasses import dataclass

from bot.domain.digest import declare_digest_keys
from bot.domain.files import File, Location


@declare_digest_keys("name", "path")
@dataclass(frozen=True)
class Plugin:
    name: str
    path: str  # its root directory in the repository; "" at the root


@declare_digest_keys("name", "path", "description", "body", "files", "plugin")
@dataclass(frozen=True)
class Skill:
    name: str
    path: str  # its directory in the repository; "" at the root
    description: str
    body: str  # SKILL.md below the front matter
    files: tuple[File, ...]  # all that the agent can read, SKILL.md included, by repository path; never an eval file
    plugin: Plugin | None = None  # the Claude Code plugin that installs it

    @property
    def manifest_file(self) -> File | None:
        manifest_path = posixpath.join(self.path, "SKILL.md")
        return next((file for file in self.files if file.path == manifest_path), None)


@dataclass(frozen=True)
class SkillSet:
    """What one side's agent is given."""

    digest: str
    loaded: Skill | None = None  # already in the prompt
    catalog: tuple[Skill, ...] = ()  # offered by name and description, in trigger tasks


@dataclass(frozen=True)
class Hunk:
    """One run of changed lines, or a whole added, removed or binary file."""

    location: Location  # a deletion is located where it stood
    removed: str
    added: str
    commits: tuple[str, ...] = ()
    file_changes: tuple[str, ...] = ()  # what a diff of the text cannot show, such as "loses its executable bit"


@dataclass(frozen=True)
class Variant:
    """A pair's head with some hunks reverted."""

    skills: SkillSet
    co_dropped: tuple[Hunk, ...] = ()  # hunks that the agent can no longer reach
