"""The three commits of a review: the tip of the base branch, the merge base, and the head."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from bot.domain.errors import RefereeError
from bot.git.blob_reader import BlobReader
from bot.git.command import Git, GitError
from bot.git.partial_clone import PartialClone
from bot.git.tree import SUBMODULE_MODE, Tree, read_commit_tree, read_tree_diff, read_working_tree

WORKING_TREE = "working tree"
DEFAULT_BASE_REFS = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
MAX_COMMIT_MESSAGES = 100
MAX_COMMIT_MESSAGE_LENGTH = 4000


@dataclass(frozen=True)
class Revisions:
    base: str
    parent: str  # the merge base, or `base` if the merge result is reviewed
    head: str  # a commit SHA, or WORKING_TREE
    git: Git = field(repr=False, compare=False)
    blob_reader: BlobReader = field(repr=False, compare=False)
    cache_directory: Path | None = None  # for data derived from this repository
    _tree_by_commit: dict[str, Tree] = field(default_factory=dict, repr=False, compare=False)
    clone: PartialClone | None = field(default=None, repr=False, compare=False)
    # Set if the tree of `head` is the merge result: the tree that the commit itself has.
    unmerged_head_tree: Tree | None = field(default=None, repr=False, compare=False)

    @cached_property
    def changed_paths(self) -> Sequence[str]:
        return self.get_tree(self.parent).list_changed_paths(self.get_tree(self.head))

    @cached_property
    def base_changed_paths(self) -> Sequence[str]:
        return self.get_tree(self.parent).list_changed_paths(self.get_tree(self.base))

    def use_merge_result(self, merged_tree: Tree) -> Revisions:
        """Return revisions that compare the tip of the base with `merged_tree`."""
        tree_by_commit = {self.base: self.get_tree(self.base), self.head: merged_tree}
        return replace(
            self, parent=self.base, _tree_by_commit=tree_by_commit, unmerged_head_tree=self.get_tree(self.head)
        )

    def download_directories(self, commit: str, directories: Sequence[str]) -> None:
        """In a partial clone, download the files below `directories` in `commit`, except those over MAX_FILE_BYTES."""
        if self.clone is None or self.unmerged_head_tree or not directories:
            return
        directories = [directory for directory in directories if "\\" not in directory]  # not an escaped name
        tree = self.get_tree(commit)
        entries = (tree.get_entry(path) for directory in directories for path in tree.list_entries(directory))
        blob_ids = [entry.blob_id for entry in entries if entry and entry.mode != SUBMODULE_MODE]
        self.blob_reader.download_within_limit(blob_ids, partial(self._download_trees, commit, directories))

    def _download_trees(self, commit: str, directories: Sequence[str]) -> None:
        assert self.clone
        tree_ids = self.git.read_output("rev-parse", *(f"{commit}:{directory}" for directory in directories))
        self.clone.download_trees(tree_ids.split())

    def get_tree(self, commit: str) -> Tree:
        if commit not in self._tree_by_commit:
            self._tree_by_commit[commit] = self._read_tree(commit)
        return self._tree_by_commit[commit]

    def is_path_changed(self, path: str) -> bool:
        """Return whether the content at `path` differs between the parent and the head."""
        return self.get_tree(self.parent).get_blob_id(path) != self.get_tree(self.head).get_blob_id(path)

    def read_commit_messages(self) -> list[str]:
        """Return the messages of the newest commits that only the head has, oldest first, without merge commits."""
        head = "HEAD" if self.head == WORKING_TREE else self.head
        options = ("-z", "--format=%B", "--no-merges", "--no-show-signature", "--reverse", f"-{MAX_COMMIT_MESSAGES}")
        log = self.git.read_output("log", *options, f"{self.base}..{head}", "--")
        return [message.strip()[:MAX_COMMIT_MESSAGE_LENGTH] for message in log.split("\0") if message.strip()]

    def _read_tree(self, commit: str) -> Tree:
        if commit == WORKING_TREE:
            return read_working_tree(self.git, self.blob_reader)
        if commit == self.parent:
            return read_commit_tree(self.git, self.blob_reader, commit)
        return self.get_tree(self.parent).apply_diff(read_tree_diff(self.git, self.parent, commit))


def resolve_local_revisions(path: Path, base: str | None, head: str | None) -> Revisions:
    """Resolve the refs `base` and `head` in the checkout that contains `path`, without writing to it.

    `base` defaults to the default branch, and `head` to the working tree, including untracked files.
    """
    git = open_checkout(path)
    head_sha = _require_commit(git, head or "HEAD")
    base_sha = _require_commit(git, base) if base else _find_default_base(git)
    parent_sha = _find_merge_base(git, base_sha, head_sha)
    return Revisions(base_sha, parent_sha, head_sha if head else WORKING_TREE, git, BlobReader(git))


def fetch_revisions(
    cache_directory: Path, clone_url: str, token: str, base_ref: str, head_sha: str, base_sha: str | None = None
) -> Revisions:
    """Fetch the branch `base_ref` and the commit `head_sha` from `clone_url`. `base_sha` pins the base.

    `cache_directory` belongs to this repository, and any number of processes may share it.
    """
    for sha in (head_sha, base_sha or head_sha):
        if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", sha):
            raise RefereeError(f"{sha!r} is not a commit id.")
    if re.search(r"[\x00-\x20:*]", base_ref):
        raise RefereeError(f"{base_ref!r} is not a branch name.")
    clone = PartialClone(cache_directory, clone_url, token)
    base_sha = clone.fetch_commits(base_ref, head_sha, base_sha)
    parent_sha = _find_merge_base(clone.git, base_sha, head_sha)
    blob_reader = BlobReader(clone.git, clone.download_blobs)
    return Revisions(base_sha, parent_sha, head_sha, clone.git, blob_reader, cache_directory, clone=clone)


def open_checkout(path: Path) -> Git:
    """Return a Git for the top-level directory of the checkout that contains the directory `path`."""
    if not path.is_dir():
        raise RefereeError(f"{path} is not a directory.")
    try:
        return Git(Path(Git(path).read_output("rev-parse", "--show-toplevel")))
    except GitError as error:
        raise GitError(f"{path} is not in a git checkout that can be read ({error}).") from None


def _require_commit(git: Git, ref: str) -> str:
    sha = git.resolve_commit(ref)
    if sha:
        return sha
    if ref == "HEAD":
        raise RefereeError("This repository has no commit yet, so there is nothing to compare with.")
    if git.resolve_commit(f"origin/{ref}"):
        raise RefereeError(f"This checkout has no branch {ref}. Did you mean origin/{ref}?")
    raise RefereeError(f"This checkout has no branch, tag or commit {ref}.{_get_shallow_clone_hint(git)}")


def _find_default_base(git: Git) -> str:
    for ref in DEFAULT_BASE_REFS:
        sha = git.resolve_commit(ref)
        if sha:
            return sha
    branch_count = len(git.read_output("for-each-ref", "refs/heads", "refs/remotes").splitlines())
    if branch_count == 1 and not _is_shallow(git):
        return _require_commit(git, "HEAD")  # The only branch is the default branch, regardless of its name.
    raise RefereeError(
        f"None of {', '.join(DEFAULT_BASE_REFS)} exists here: name the base with --base.{_get_shallow_clone_hint(git)}"
    )


def _find_merge_base(git: Git, base_sha: str, head_sha: str) -> str:
    sha = git.try_read_output("merge-base", base_sha, head_sha)
    if sha:
        return sha
    raise RefereeError(
        f"The base ({base_sha[:7]}) and the head ({head_sha[:7]}) share no history.{_get_shallow_clone_hint(git)}"
    )


def _is_shallow(git: Git) -> bool:
    return git.try_read_output("rev-parse", "--is-shallow-repository") == "true"


def _get_shallow_clone_hint(git: Git) -> str:
    """Return a sentence to append to an error message, or "" if the clone is not shallow."""
    if not _is_shallow(git):
        return ""
    return " The clone is shallow: run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`."
