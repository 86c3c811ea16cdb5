"""The App's cache of one repository: a bare clone with all commits and trees, and only the blobs that were read."""

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

lazy import filelock

from bot.domain.digest import compute_digest
from bot.domain.errors import RefereeError
from bot.git.blob_reader import MAX_FILE_BYTES
from bot.git.command import DEFAULT_TIMEOUT_SECONDS, Git, GitError, build_isolated_environment
from bot.git.tree import get_object_format
lazy from bot.retry import retry_with_backoff_sync

MAX_HISTORY_BYTES = 4 * 2**30  # the commits and trees of one fetch, compressed
MAX_DOWNLOAD_BYTES = 256 * 2**20  # the blobs of one fetch, compressed
MAX_PACK_COUNT = 100  # Each fetch adds a pack, and each pack slows every later command.
RETRY_DELAYS_SECONDS = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
STALL_TIMEOUT_SECONDS = 60  # A fetch is aborted after this long without a byte from the server.
_LOCK_FILE_NAME = "in-use"  # Must not match `*.lock`: files with that suffix are deleted as stale git locks.

_AUTHENTICATION_ERROR = re.compile(r"could not read Username|Authentication failed|error: 401|HTTP 401")
_PERMANENT_ERROR = re.compile(
    r"not our ref|find remote ref|not found|not appear to be a git|error: 30\d|too slow|No space left"
)
_FETCH_OPTIONS = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
_SIZE_LIMIT_ERROR = re.compile(r"died of signal 25|File too large")  # SIGXFSZ or EFBIG


class PartialClone:
    """A blobless clone of `url` in `directory`.

    `git` has no remote configured, so its commands cannot download missing blobs one at a time.
    """

    def __init__(self, directory: Path, url: str, token: str, timeout: float = DEFAULT_TIMEOUT_SECONDS) -> None:
        directory = directory.absolute()
        credential = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        self.git = Git(directory, build_isolated_environment(directory), secrets=(credential, token), timeout=timeout)
        self._remote_git = replace(
            self.git,
            settings={
                "remote.origin.url": url,
                "remote.origin.promisor": "true",
                "remote.origin.partialCloneFilter": "blob:none",
                "http.extraHeader": f"Authorization: Basic {credential}",
                "http.followRedirects": "false",  # A redirect would send the Authorization header to any host.
                "http.lowSpeedLimit": "1",
                "http.lowSpeedTime": str(STALL_TIMEOUT_SECONDS),
            },
        )

    def fetch_commits(self, base_ref: str, head_sha: str, base_sha: str | None) -> str:
        """Fetch the base and `head_sha` with their history, and return the SHA of the base.

        The base is `base_sha` if given, or else the tip of the branch `base_ref`.
        """
        # The name is hashed because the refs of a branch `a` and a later branch `a/b` would conflict.
        local_base_ref = f"refs/bases/{compute_digest(base_ref)}"
        remote_base = base_sha or f"refs/heads/{base_ref}"
        with self._acquire_lock():
            self._prepare_repository(get_object_format(head_sha))
            # Refs tell the server which commits are present. Objects are never pruned, so older heads need no ref.
            refspecs = [f"+{remote_base}:{local_base_ref}", f"+{head_sha}:refs/latest"]
            _fetch_with_retries(self._remote_git, refspecs, MAX_HISTORY_BYTES, "--filter=blob:none")
            return self.git.read_output("rev-parse", "--verify", local_base_ref)

    def download_blobs(self, blob_ids: Sequence[str]) -> None:
        self._download_objects(blob_ids, "--filter=blob:none")

    def download_trees(self, tree_ids: Sequence[str]) -> None:
        """Download the blobs below `tree_ids`. The server omits each that exceeds MAX_FILE_BYTES."""
        self._download_objects(tree_ids, "--refetch", f"--filter=blob:limit={MAX_FILE_BYTES + 1}")

    def _download_objects(self, object_ids: Sequence[str], *options: str) -> None:
        # A batched form of git's request for a missing object (promisor-remote.c). It updates no ref.
        settings = {**self._remote_git.settings, "fetch.negotiationAlgorithm": "noop"}
        _fetch_with_retries(replace(self._remote_git, settings=settings), object_ids, MAX_DOWNLOAD_BYTES, *options)

    def _prepare_repository(self, object_format: str) -> None:
        """Delete the lock files of a killed git process, then initialize or repack the repository if needed."""
        directory = self.git.directory
        for stale_lock in [*directory.glob("*.lock"), *directory.glob("refs/**/*.lock")]:
            stale_lock.unlink(missing_ok=True)
        if not all((directory / name).exists() for name in ("HEAD", "refs", "objects/pack")):
            self.git.run_command("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
        if len(list(directory.glob("objects/pack/*.pack"))) > MAX_PACK_COUNT:
            self._remote_git.run_command("repack", "-a", "-d", "-n", "--quiet", "--no-write-bitmap-index")

    @contextmanager
    def _acquire_lock(self) -> Iterator[None]:
        self.git.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = filelock.FileLock(self.git.directory / _LOCK_FILE_NAME, timeout=self.git.timeout, poll_interval=0.02)
        try:
            with lock:
                yield
        except filelock.Timeout:
            raise RefereeError(
                f"Another review has been fetching this repository for more than {self.git.timeout:g} s."
            ) from None


def _fetch_with_retries(git: Git, refspecs: Sequence[str], max_bytes: int, *options: str) -> None:
    """Fetch `refspecs` and retry transient errors. The transfer is aborted when it exceeds `max_bytes`."""
    delays = iter(RETRY_DELAYS_SECONDS)
    limited_git = replace(git, max_file_bytes=max_bytes)

    def fetch_once() -> None:
        limited_git.run_command("fetch", *_FETCH_OPTIONS, *options, "--stdin", "origin", stdin="\n".join(refspecs))

    def get_retry_delay(error: BaseException) -> bool | float:
        final_errors = (_AUTHENTICATION_ERROR, _PERMANENT_ERROR, _SIZE_LIMIT_ERROR)
        if not isinstance(error, GitError) or any(pattern.search(str(error)) for pattern in final_errors):
            return False
        return next(delays, False)

    try:
        retry_with_backoff_sync(fetch_once, get_retry_delay)
    except GitError as error:
        if _AUTHENTICATION_ERROR.search(str(error)):
            raise GitError("GitHub refused the token for this repository.") from None
        if _SIZE_LIMIT_ERROR.search(str(error)):
            for partial_pack in git.directory.glob("objects/pack/tmp_pack_*"):
                with suppress(FileNotFoundError):  # Another review's download may finish meanwhile.
                    if partial_pack.stat().st_size >= max_bytes:
                        partial_pack.unlink()
            raise RefereeError(f"The fetch was aborted at the limit of {max_bytes >> 20:,} MB.") from None
        raise
