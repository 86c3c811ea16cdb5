"""Downloads of workflow artifacts. Any workflow run can upload one under any name, so each is verified by digest."""

import hashlib
import io
import lzma
import zlib
from dataclasses import dataclass
from zipfile import BadZipFile, ZipFile

from bot.github.client import parse_response
from bot.github.repository import RepositoryClient

MAX_ARTIFACT_BYTES = 256 * 2**20
MAX_CANDIDATE_COUNT = 3


@dataclass(frozen=True)
class _Artifact:
    id: int
    size_in_bytes: int
    expired: bool


@dataclass(frozen=True)
class _ArtifactPage:
    artifacts: list[_Artifact]


async def download_verified_file(
    client: RepositoryClient, artifact_name: str, file_name: str, sha256: str
) -> bytes | None:
    """Return the content of `file_name` in an artifact named `artifact_name`, or None if none has that `sha256`."""
    artifact_ids = []
    async for page in client.iter_pages("/actions/artifacts", name=artifact_name):
        for artifact in parse_response(_ArtifactPage, page).artifacts:
            if not artifact.expired and artifact.size_in_bytes <= MAX_ARTIFACT_BYTES:
                artifact_ids.append(artifact.id)
    for artifact_id in sorted(artifact_ids)[:MAX_CANDIDATE_COUNT]:
        response = await client.send_request("GET", f"/actions/artifacts/{artifact_id}/zip")
        content = _read_zip_member(response.content, file_name)
        if hashlib.sha256(content).hexdigest() == sha256:
            return content
    return None


def _read_zip_member(archive: bytes, file_name: str) -> bytes:
    """Return at most MAX_ARTIFACT_BYTES of `file_name`, or nothing if `archive` is invalid or lacks it."""
    try:
        with ZipFile(io.BytesIO(archive)) as zip_file, zip_file.open(file_name) as member:
            return member.read(MAX_ARTIFACT_BYTES)
    except BadZipFile, KeyError, EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError:
        return b""
