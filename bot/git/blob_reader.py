"""Batched, cached reads of file contents."""

from collections.abc import Callable, Iterable, Sequence
from io import BytesIO
from pathlib import Path

from bot.domain.errors import RefereeError
from bot.git.command import Git

MAX_FILE_BYTES = 10 * 2**20
DISK_BLOB_PREFIX = ":"  # The blob ID of a file that git has not stored is this prefix followed by the file's path.


class BlobReader:
    """Reads blobs by object ID. `download_blobs` fetches the blobs that are missing from a partial clone."""

    def __init__(self, git: Git, download_blobs: Callable[[Sequence[str]], None] | None = None) -> None:
        self._git = git
        self._download_blobs = download_blobs
        self._content_by_id: dict[str, bytes | None] = {}

    def read_blob(self, blob_id: str) -> bytes | None:
        """Return the content of `blob_id`, or None if it exceeds MAX_FILE_BYTES."""
        if blob_id not in self._content_by_id:
            if blob_id.startswith(DISK_BLOB_PREFIX):
                path = self._git.directory / blob_id.removeprefix(DISK_BLOB_PREFIX)
                self._content_by_id[blob_id] = _read_disk_file(path)
            else:
                self.load_blobs([blob_id])
        return self._content_by_id[blob_id]

    def load_blobs(self, blob_ids: Iterable[str]) -> None:
        """Read `blob_ids` into the cache in one batch."""
        stored_ids = {blob_id for blob_id in blob_ids if not blob_id.startswith(DISK_BLOB_PREFIX)}
        uncached_ids = sorted(blob_id for blob_id in stored_ids if blob_id not in self._content_by_id)
        if not uncached_ids:
            return
        size_by_id = self._download_missing_and_read_sizes(uncached_ids)
        readable_ids = [blob_id for blob_id in uncached_ids if size_by_id[blob_id] <= MAX_FILE_BYTES]
        stream = BytesIO(self._git.run_command("cat-file", "--batch", "--buffer", stdin="\n".join(readable_ids)))
        for blob_id in readable_ids:
            stream.readline()  # The header line.
            self._content_by_id[blob_id] = stream.read(size_by_id[blob_id])
            stream.readline()  # The newline after the content.
        for oversized_id in set(uncached_ids) - set(readable_ids):
            self._content_by_id[oversized_id] = None

    def copy_blobs(self, source: BlobReader, blob_ids: Iterable[str]) -> None:
        """Cache those of `blob_ids` that `source` has and this reader's repository lacks."""
        missing_ids = self._list_missing_ids(blob_ids)
        copied_ids = list(source._read_sizes(missing_ids))
        source.load_blobs(copied_ids)
        self._content_by_id.update({blob_id: source.read_blob(blob_id) for blob_id in copied_ids})

    def download_within_limit(self, blob_ids: Iterable[str], download: Callable[[], None]) -> None:
        """Call `download` if one of `blob_ids` is missing. It must fetch all that do not exceed MAX_FILE_BYTES."""
        if missing_ids := self._list_missing_ids(blob_ids):
            download()
            self._content_by_id.update(dict.fromkeys(self._list_missing_ids(missing_ids)))

    def _list_missing_ids(self, blob_ids: Iterable[str]) -> list[str]:
        uncached_ids = [blob_id for blob_id in blob_ids if blob_id not in self._content_by_id]
        size_by_id = self._read_sizes(uncached_ids) if uncached_ids else {}
        return [blob_id for blob_id in uncached_ids if blob_id not in size_by_id]

    def _download_missing_and_read_sizes(self, blob_ids: Sequence[str]) -> dict[str, int]:
        size_by_id = self._read_sizes(blob_ids)
        missing_ids = [blob_id for blob_id in blob_ids if blob_id not in size_by_id]
        if missing_ids and self._download_blobs:
            self._download_blobs(missing_ids)
            size_by_id |= self._read_sizes(missing_ids)
        for blob_id in missing_ids:
            if blob_id not in size_by_id:
                raise RefereeError(f"Object {blob_id} is missing from the repository. Fetch the repository again.")
        return size_by_id

    def _read_sizes(self, blob_ids: Sequence[str]) -> dict[str, int]:
        """Return the size in bytes of each of `blob_ids` that is present locally."""
        output = self._git.run_command("cat-file", "--batch-check", "--buffer", stdin="\n".join(blob_ids))
        size_by_id = {}
        for line in output.decode().splitlines():
            fields = line.split()  # `ID TYPE SIZE`, or `ID missing`
            if fields[1] != "missing":
                size_by_id[fields[0]] = int(fields[2])
        return size_by_id


def _read_disk_file(path: Path) -> bytes | None:
    """Return the content of `path`, its target if it is a symlink, or None if it exceeds MAX_FILE_BYTES."""
    try:
        if path.is_symlink():
            return bytes(path.readlink())
        if path.stat().st_size > MAX_FILE_BYTES:
            return None
        return path.read_bytes()
    except OSError as error:
        raise RefereeError(f"{path} cannot be read: {error.strerror}.") from None
