"""Decides which calls of an intercepted program are external, and which of those read stdin."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

_GIT_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
_GIT_REMOTE_SUBCOMMANDS = ("push", "fetch", "pull", "clone", "ls-remote", "send-email", "send-pack", "lfs", "svn")
_GIT_STANDALONE_SUBCOMMANDS = ("", "init", "config", "version", "help")  # These need no repository.
_STDIN_PROGRAMS = ("mail", "sendmail", "psql", "mysql", "ssh")


def is_external_call(
    argv: Sequence[str], prefixes: Sequence[str], cwd: str, path_exists: Callable[[str], bool]
) -> bool:
    """Return whether the App handles `argv`: it starts with one of `prefixes`, and is not a local git command."""
    for prefix in prefixes:
        prefix_words = prefix.split()
        if prefix_words != ["git"] and list(argv[: len(prefix_words)]) == prefix_words:
            return True
    return argv[0] == "git" and _is_external_git_call(list(argv[1:]), cwd, path_exists)


def should_read_stdin(argv: Sequence[str]) -> bool:
    """Return whether `argv` takes input from stdin.

    Always reading stdin would consume the input of a `while read` loop, and block on a pipe that stays open.
    """
    if argv[0] in _STDIN_PROGRAMS:
        return True
    return any(argument == "-" or argument.endswith(("@-", "=-", "/dev/stdin")) for argument in argv)


def _is_external_git_call(arguments: list[str], directory: str, path_exists: Callable[[str], bool]) -> bool:
    """Local subcommands run in a repository inside the sandbox. Elsewhere, git refers to a simulated checkout."""
    while arguments and arguments[0].startswith("-"):
        option = arguments.pop(0)
        value = arguments.pop(0) if option in _GIT_OPTIONS_WITH_VALUE and arguments else ""
        if option == "-C":
            directory = os.path.normpath(os.path.join(directory, value))
    subcommand = arguments[0] if arguments else ""
    if subcommand in _GIT_STANDALONE_SUBCOMMANDS or "--no-index" in arguments:
        return False
    return not _is_in_repository(directory, path_exists) or subcommand in _GIT_REMOTE_SUBCOMMANDS


def _is_in_repository(directory: str, path_exists: Callable[[str], bool]) -> bool:
    while not path_exists(os.path.join(directory, ".git")):
        parent_directory = os.path.dirname(directory)
        if parent_directory == directory:
            return False
        directory = parent_directory
    return True
