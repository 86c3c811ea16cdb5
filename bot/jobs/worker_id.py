"""A worker ID that is unique among the running processes and stable across restarts."""

import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock

from bot.domain.errors import RefereeError


@contextmanager
def acquire_worker_id(data_directory: Path) -> Iterator[str]:
    """Lock the first free `worker-N.lock` in `data_directory` for the duration of the block, and yield its worker ID.

    The file stores the ID's random suffix, so a restarted worker has the same ID and resumes its jobs immediately.
    """
    with ExitStack() as exit_stack:
        try:
            data_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock_path = _lock_first_free_file(data_directory, exit_stack)
            suffix = lock_path.read_text()
            if not suffix:
                suffix = secrets.token_hex(6)
                lock_path.write_text(suffix)
        except OSError as error:
            raise RefereeError(f"REFEREE_DATA_DIR ({data_directory}) cannot be written: {error.strerror}.") from None
        yield f"{socket.gethostname()}-{suffix}"


def _lock_first_free_file(data_directory: Path, exit_stack: ExitStack) -> Path:
    index = 0
    while True:
        lock_path = data_directory / f"worker-{index}.lock"
        try:
            exit_stack.enter_context(filelock.FileLock(lock_path, blocking=False, preserve_lock_file=True))
        except filelock.Timeout:
            index += 1
        else:
            return lock_path
