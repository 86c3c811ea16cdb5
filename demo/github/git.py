"""A real bare repository, written with fast-import and served by git-http-backend."""

import json
import os
import re
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlencode

from demo.github.http_messages import JsonObject, Request, Response, generate_id

# Maps a path to its content. A dict is written as JSON, None deletes the file, and `#!` makes it executable.
type FileChanges = Mapping[str, str | bytes | JsonObject | None]

_GIT_ENVIRONMENT = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_GIT_CONFIG = "[uploadpack]\nallowFilter = true\nallowAnySHA1InWant = true\n[http]\nreceivepack = false\n"


def read_directory(directory: Path, prefix: str = "") -> dict[str, bytes]:
    """Return the content of each file in `directory`, keyed by `prefix` joined with its relative path."""
    files = {}
    for path in sorted(directory.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            files[(prefix / path.relative_to(directory)).as_posix()] = path.read_bytes()
    return files


class BareRepository:
    def __init__(self, directory: Path, default_branch: str, object_format: str = "sha1") -> None:
        self.git_directory = directory
        self.commit_shas: set[str] = set()
        directory.mkdir(parents=True)
        self._run_git(
            "init",
            "--quiet",
            "--bare",
            "--template=",
            f"--initial-branch={default_branch}",
            f"--object-format={object_format}",
        )
        with (directory / "config").open("a") as config:
            config.write(_GIT_CONFIG)

    def create_commit(self, ref: str, parent_sha: str | None, files: FileChanges, author: str, message: str) -> str:
        script = [
            f"commit {ref}\nmark :1\ncommitter {author} <{author}@example.com> {int(time.time())} +0000\n".encode(),
            # Without the trailer, identical commits made in the same second would have the same SHA.
            _encode_data_block(f"{message}\n\nChange-Id: {generate_id()}\n".encode()),
            f"from {parent_sha}\n".encode() if parent_sha else b"",
            *(_encode_file_change(path, content) for path, content in files.items()),
            b"\nget-mark :1\n",
        ]
        sha = self._run_git("fast-import", "--quiet", "--force", stdin=b"".join(script)).decode().strip()
        self.commit_shas.add(sha)
        return sha

    def update_ref(self, ref: str, sha: str) -> None:
        self._run_git("update-ref", ref, sha)

    def list_diff_hunks(self, base_sha: str, head_sha: str, path: str) -> list[range]:
        """Return the head's line numbers in each hunk of the pull request's diff of `path`, with its context."""
        diff = self._run_git("diff", f"{base_sha}...{head_sha}", "--", path).decode(errors="replace")
        headers = re.findall(r"^@@ \S+ \+(\d+)(?:,(\d+))? @@", diff, re.MULTILINE)
        return [range(int(start), int(start) + int(line_count or 1)) for start, line_count in headers]

    def serve_request(self, request: Request, path: str) -> Response:
        extra_environment = {
            "GIT_PROJECT_ROOT": str(self.git_directory),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "REQUEST_METHOD": request.method,
            "QUERY_STRING": urlencode(request.query),
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
        }
        # A fetch of an unknown object exits non-zero, with the error response on stdout.
        output = self._run_git("http-backend", stdin=request.body, check=False, **extra_environment)
        header_block, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in header_block.decode().splitlines())
        return Response(int(headers.pop("Status", "200").split()[0]), body, headers)

    def _run_git(self, *arguments: str, stdin: bytes = b"", check: bool = True, **extra_environment: str) -> bytes:
        command = ["git", *arguments]
        environment = _GIT_ENVIRONMENT | extra_environment
        result = subprocess.run(
            command, cwd=self.git_directory, env=environment, input=stdin, capture_output=True, check=check
        )
        return result.stdout


def _encode_file_change(path: str, content: str | bytes | JsonObject | None) -> bytes:
    quoted_path = json.dumps(path, ensure_ascii=False)
    if content is None:
        return f"D {quoted_path}\n".encode()
    if isinstance(content, dict):
        content = json.dumps(content, indent=2)
    data = content.encode() if isinstance(content, str) else content
    mode = "100755" if data.startswith(b"#!") else "100644"
    return f"M {mode} inline {quoted_path}\n".encode() + _encode_data_block(data)


def _encode_data_block(data: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(data), data)
