"""Creates a command's files under bubblewrap, and reports the resulting files to the App."""

from __future__ import annotations

import os
import stat
import sys
import time

from . import framing
from .paths import (
    BIN_MOUNT_POINTS,
    PREFIX_BY_PERSISTENT_DIRECTORY,
    RUNTIME_DIRECTORY,
    SHIM_DIRECTORY,
    SKILLS_DIRECTORY,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

COMMAND_PATH = f"{RUNTIME_DIRECTORY}/command"
STDIN_PATH = f"{RUNTIME_DIRECTORY}/input"
_SHIM_PATH = f"{RUNTIME_DIRECTORY}/shim"


def create_files(request: dict[str, Any]) -> None:
    for path, mode, content in request["workspace"]:
        _write_file(path, mode, content)
    for path, mode, content in request["skills"]:
        _write_file(f"{SKILLS_DIRECTORY}/{path}", mode, content)
    _write_file(COMMAND_PATH, framing.REGULAR_MODE, request["command"])
    _write_file(STDIN_PATH, framing.REGULAR_MODE, request["stdin"])
    _install_shims(request["prefixes"])


def report_files(request: dict[str, Any]) -> None:
    """Send the App the paths of the accessed skill files, and every file in the persistent directories."""
    for path, _, _ in request["skills"]:
        absolute_path = f"{SKILLS_DIRECTORY}/{path}"
        if not os.path.isfile(absolute_path) or os.stat(absolute_path).st_atime:  # A moved file may have been read.
            framing.send_message(sys.stdout.buffer, framing.ACCESSED_MESSAGE, [os.fsencode(path)])
    try:
        for directory in PREFIX_BY_PERSISTENT_DIRECTORY:
            for path, mode, content in _walk_files(directory, os.lstat(directory).st_dev):
                framing.send_message(sys.stdout.buffer, framing.FILE_MESSAGE, [os.fsencode(path), mode], content)
    except (OSError, RecursionError):  # The directories are nested beyond the maximum path length.
        framing.send_message(sys.stdout.buffer, framing.OVERFLOW_MESSAGE)


def _write_file(path: str, mode: bytes, content: bytes) -> None:
    """Create a file or a symlink at `path`, or a directory if `path` ends in "/"."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if mode == framing.SYMLINK_MODE:
        os.symlink(content, path)
    elif not path.endswith("/"):
        with open(path, "wb") as file:
            file.write(content)
        os.chmod(path, framing.get_permissions(mode))
        os.utime(path, (0, time.time()))  # The first read makes the access time nonzero.


def _install_shims(prefixes: list[str]) -> None:
    """Link the program of each of `prefixes` to the shim, and all other programs to their mounted originals.

    Every bin directory gets every shim, so /usr/bin/gh is intercepted even if the host has no gh.
    """
    script = (
        f"#!{sys.executable} -IS\n"
        "import sys\n"
        f"sys.path.append({RUNTIME_DIRECTORY!r})\n"
        "from guest.shim import main\n"
        f"main({prefixes!r})\n"
    )
    _write_file(_SHIM_PATH, framing.EXECUTABLE_MODE, script.encode())
    shim_targets = {prefix.split()[0]: _SHIM_PATH for prefix in prefixes}
    os.mkdir(SHIM_DIRECTORY)
    _create_symlinks(SHIM_DIRECTORY, shim_targets)
    for bin_directory, mount_point in BIN_MOUNT_POINTS.items():
        program_names = os.listdir(mount_point) if os.path.isdir(mount_point) else []
        program_targets = {name: f"{mount_point}/{name}" for name in program_names}
        if "python3" in program_targets:
            program_targets.setdefault("python", "python3")
        _create_symlinks(bin_directory, program_targets | shim_targets)


def _create_symlinks(directory: str, target_by_name: dict[str, str]) -> None:
    directory_fd = os.open(directory, os.O_RDONLY)
    for name, target in target_by_name.items():
        os.symlink(target, name, dir_fd=directory_fd)
    os.close(directory_fd)


def _walk_files(path: str, device_id: int) -> Iterator[tuple[str, bytes, bytes]]:
    """Yield the path, mode and content of each file, symlink and empty directory at or below `path`.

    Entries that are not on `device_id` are skipped: they are read-only mounts, such as the operator's Python.
    """
    file_status = os.lstat(path)
    if file_status.st_dev != device_id:
        return
    stat_mode = file_status.st_mode
    if stat.S_ISLNK(stat_mode):
        yield path, framing.SYMLINK_MODE, os.fsencode(os.readlink(path))
    elif stat.S_ISREG(stat_mode):
        os.chmod(path, 0o600)
        with open(path, "rb") as file:
            yield path, framing.get_file_mode(stat_mode), file.read()
    elif stat.S_ISDIR(stat_mode):
        os.chmod(path, 0o700)
        names = os.listdir(path)
        if not names and path not in PREFIX_BY_PERSISTENT_DIRECTORY:
            yield f"{path}/", framing.REGULAR_MODE, b""
        for name in names:
            yield from _walk_files(f"{path}/{name}", device_id)
