"""Attribution of hunks to the commits of a pull request. `git blame` is unsuitable: it omits removed lines."""

import re
from collections import Counter
from collections.abc import Set as AbstractSet
from itertools import chain

from bot.git.revisions import WORKING_TREE, Revisions

MAX_COMMITS_PER_FILE = 250  # the newest are used

_LOG_OPTIONS = ("--format=%H", "-z", "--raw", "--no-abbrev", "--no-renames", "--no-merges", "--no-show-signature")
_LOG_RECORD = re.compile(r"(\w{40,64})\0\s*:[01][02]\d{4} [01][02]\d{4} (\w+) (\w+) ")  # commit, old blob, new blob


class FileHistory:
    """The lines that each commit from the parent to the head of `revisions` removed from and added to `path`."""

    def __init__(self, revisions: Revisions, path: str) -> None:
        self._is_working_tree = revisions.head == WORKING_TREE
        head = "HEAD" if self._is_working_tree else revisions.head
        commit_range = f"{revisions.parent}..{head}"
        log = revisions.git.read_output("log", *_LOG_OPTIONS, f"-{MAX_COMMITS_PER_FILE}", commit_range, "--", path)
        blob_ids_by_commit = {commit: (old, new) for commit, old, new in reversed(_LOG_RECORD.findall(log))}
        blob_ids = chain.from_iterable(blob_ids_by_commit.values())
        revisions.blob_reader.load_blobs(blob_id for blob_id in blob_ids if not _is_null_id(blob_id))

        self._changed_lines_by_commit: dict[str, tuple[AbstractSet[str], AbstractSet[str]]] = {}
        for commit, (old_blob_id, new_blob_id) in blob_ids_by_commit.items():
            old_counts = _count_lines(_read_blob_text(revisions, old_blob_id))
            new_counts = _count_lines(_read_blob_text(revisions, new_blob_id))
            self._changed_lines_by_commit[commit] = (old_counts - new_counts).keys(), (new_counts - old_counts).keys()

    def find_commits(self, removed_text: str, added_text: str) -> tuple[str, ...]:
        """Return the commits, oldest first, that removed a line of `removed_text` or added a line of `added_text`.

        If none did (blank, moved or binary content), return all commits, unless the head is the working tree.
        """
        removed_lines = _count_lines(removed_text).keys()
        added_lines = _count_lines(added_text).keys()
        commits = []
        for commit, (removed_by_commit, added_by_commit) in self._changed_lines_by_commit.items():
            if removed_lines & removed_by_commit or added_lines & added_by_commit:
                commits.append(commit)
        if commits or self._is_working_tree:
            return tuple(commits)
        return tuple(self._changed_lines_by_commit)


def _is_null_id(blob_id: str) -> bool:
    """Return whether `blob_id` is all zeros, which git reports for a file that does not exist."""
    return not blob_id.strip("0")


def _read_blob_text(revisions: Revisions, blob_id: str) -> str:
    if _is_null_id(blob_id):
        return ""
    content = revisions.blob_reader.read_blob(blob_id) or b""
    return content.decode(errors="replace")


def _count_lines(text: str) -> Counter[str]:
    """Count the non-blank lines of `text`, ignoring leading and trailing whitespace."""
    return Counter(filter(None, map(str.strip, text.splitlines())))
