"""The result of merging the head into the base, computed without writing to the repository."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.domain.errors import RefereeError
from bot.git.blob_reader import DISK_BLOB_PREFIX, BlobReader
from bot.git.command import Git, GitError, build_isolated_environment
from bot.git.revisions import WORKING_TREE, Revisions
from bot.git.tree import Tree, get_object_format, read_tree_diff

MAX_RENAME_CANDIDATES = 7_000  # the default of git's merge.renameLimit


class MergeError(RefereeError):
    """The merge cannot be computed, and a retry would not help."""


@dataclass(frozen=True)
class MergeResult:
    tree: Tree  # has the base's version of each conflicted path
    conflicted_paths: frozenset[str]


def merge_head_into_base(revisions: Revisions) -> MergeResult:
    """Run `git merge-tree` on `revisions`. Raise MergeError if it fails.

    It runs in a temporary repository that borrows the objects, so no merge driver or attribute applies.
    """
    with TemporaryDirectory() as directory:
        git = Git(Path(directory), build_isolated_environment(Path(directory)))
        git.run_command("init", "--bare", "--template=", f"--object-format={get_object_format(revisions.base)}")
        object_directory = revisions.git.read_output("rev-parse", "--path-format=absolute", "--git-path", "objects")
        Path(directory, "objects/info/alternates").write_bytes(os.fsencode(object_directory))
        git.run_command("fast-import", "--quiet", stdin=b"".join(_iter_import_commands(revisions)))
        tree_id, *conflicted_paths = _run_merge_tree(git, revisions).split("\0")[:-1]

        base_tree = revisions.get_tree(revisions.base)
        tree = base_tree.apply_diff(read_tree_diff(git, "base", tree_id), ignored_paths=conflicted_paths)
        _copy_merged_blobs(revisions, tree, BlobReader(git))
    return MergeResult(tree, frozenset(conflicted_paths))


def _iter_import_commands(revisions: Revisions) -> Iterator[bytes]:
    """Yield a `git fast-import` stream of three commits, so that the merge needs no history and no clean checkout."""
    is_working_tree = revisions.head == WORKING_TREE
    commit_by_branch = {
        "parent": revisions.parent,
        "base": revisions.base,
        "head": revisions.parent if is_working_tree else revisions.head,
    }
    tree_ids = revisions.git.read_output("rev-parse", *(f"{commit}^{{tree}}" for commit in commit_by_branch.values()))
    for branch, tree_id in zip(commit_by_branch, tree_ids.split(), strict=True):
        yield f"commit refs/heads/{branch}\ncommitter <> 0 +0000\ndata {len(branch)}\n{branch}\n".encode()
        if branch != "parent":
            yield b"from refs/heads/parent\n"
        yield f'M 040000 {tree_id} ""\n'.encode()
    if is_working_tree:
        yield from _iter_working_tree_commands(revisions)


def _iter_working_tree_commands(revisions: Revisions) -> Iterator[bytes]:
    head_tree = revisions.get_tree(revisions.head)
    for path in revisions.changed_paths:
        quoted_path = '"' + "".join(f"\\{byte:03o}" for byte in path.encode()) + '"'
        entry = head_tree.get_entry(path)
        if entry is None:
            yield f"D {quoted_path}\n".encode()
        elif not entry.blob_id.startswith(DISK_BLOB_PREFIX):
            yield f"M {entry.mode} {entry.blob_id} {quoted_path}\n".encode()
        elif (content := revisions.blob_reader.read_blob(entry.blob_id)) is not None:
            yield f"M {entry.mode} inline {quoted_path}\ndata {len(content)}\n".encode() + content + b"\n"
        else:
            raise MergeError(f"{path} is too large to merge until it is committed")


def _run_merge_tree(git: Git, revisions: Revisions) -> str:
    """Return the output of `git merge-tree`. A partial clone first downloads the blobs that the merge reads."""
    trees = [revisions.get_tree(commit) for commit in (revisions.parent, revisions.base, revisions.head)]
    base_paths, head_paths = set(revisions.base_changed_paths), set(revisions.changed_paths)
    rename_candidates = [path for path in base_paths | head_paths if not all(tree.get_entry(path) for tree in trees)]
    options = ("--write-tree", "-z", "--name-only", "--no-messages")
    # The second attempt is needed only if rename detection reads an added or deleted file that is not downloaded.
    for paths in (sorted(base_paths & head_paths), sorted(rename_candidates)[:MAX_RENAME_CANDIDATES]):
        for tree in trees:
            tree.prefetch_files(paths)
        try:
            if output := git.run_command("merge-tree", *options, "base", "head", success_codes=(0, 1)):
                return output.decode(errors="backslashreplace")
            cause = "git merge-tree wrote no tree"
        except GitError as error:
            cause = str(error)
    raise MergeError(f"it needs git 2.38 or later, and no file over the size limit on both branches: {cause}")


def _copy_merged_blobs(revisions: Revisions, tree: Tree, source: BlobReader) -> None:
    """Copy the blobs that only the temporary repository has from `source` to the reader of `revisions`."""
    head_tree = revisions.get_tree(revisions.head)
    blob_ids = []
    for path in revisions.get_tree(revisions.base).list_changed_paths(tree):
        entry = tree.get_entry(path)
        if entry and entry != head_tree.get_entry(path):
            blob_ids.append(entry.blob_id)
    revisions.blob_reader.copy_blobs(source, blob_ids)
