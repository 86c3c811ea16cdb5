"""Selects the merged commits that touch a skill."""

import posixpath
import random
import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath


@dataclass(frozen=True)
class Commit:
    repository_name: str
    checkout: Path
    sha: str
    parent_sha: str

    def list_added_skill_names(self) -> set[str]:
        options = ("-r", "--name-only", "--find-renames", "--diff-filter=A", self.parent_sha, self.sha)
        paths = map(PurePosixPath, _read_git_lines(self.checkout, "diff-tree", *options))
        return {path.parent.name for path in paths if path.name == "SKILL.md"}

    def has_text_in_parent(self, text: str) -> bool:
        command = ["git", "-C", str(self.checkout), "grep", "--quiet", "--fixed-strings", "-e", text, self.parent_sha]
        return subprocess.run(command).returncode == 0


def clone_without_files(git_directory: Path, checkout: Path) -> None:
    """Create a checkout that borrows the objects of `git_directory`, which may be bare."""
    subprocess.run(["git", "clone", "--quiet", "--shared", "--no-checkout", git_directory, checkout], check=True)


def select_commits(name: str, checkout: Path, count: int, seed: int, listed_shas: Collection[str]) -> list[Commit]:
    """Return the first-parent commits in `listed_shas`, or if that is empty, `count` at random that touch a skill."""
    commits = []
    for line in _read_git_lines(checkout, "rev-list", "--first-parent", "--min-parents=1", "--parents", "HEAD"):
        sha, parent_sha, *_ = line.split()
        commits.append(Commit(name, checkout, sha, parent_sha))
    if listed_shas:
        return [commit for commit in commits if commit.sha in listed_shas]
    random.Random(seed).shuffle(commits)
    selected: list[Commit] = []
    for commit in commits:
        if len(selected) < count and _touches_skill(commit):
            selected.append(commit)
    return selected


def _touches_skill(commit: Commit) -> bool:
    changed_paths = _read_git_lines(commit.checkout, "diff-tree", "-r", "--name-only", commit.parent_sha, commit.sha)
    paths = [*changed_paths, *_read_git_lines(commit.checkout, "ls-tree", "-r", "--name-only", commit.sha)]
    prefixes = tuple(path.removesuffix("SKILL.md") for path in paths if posixpath.basename(path) == "SKILL.md")
    return any(path.startswith(prefixes) for path in changed_paths)


def _read_git_lines(checkout: Path, *arguments: str) -> list[str]:
    return subprocess.check_output(["git", "-C", checkout, *arguments], encoding="utf-8").splitlines()
