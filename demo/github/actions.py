"""The fake GitHub with what only workflow runs use: a job's token, artifacts and commit statuses."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import override
from zipfile import ZipFile

from demo.github.http_messages import (
    ApiError,
    JsonObject,
    Request,
    Response,
    build_json_response,
    build_page_response,
    extract_credential,
    generate_id,
    get_or_404,
)
from demo.github.repository import FakeRepository
from demo.github.server import FakeGitHubServer

STATUS_STATES = ("error", "failure", "pending", "success")
_ACTIONS_ROUTE = re.compile(r"/repos/([^/]+/[^/]+)/(?:actions/artifacts(?:/(\d+)/zip)?|statuses/(\w+))")


@dataclass
class Artifact:
    repository_name: str
    name: str
    archive: bytes = field(repr=False)
    expired: bool = False
    id: int = field(default_factory=generate_id)

    def to_payload(self) -> JsonObject:
        return {"id": self.id, "name": self.name, "size_in_bytes": len(self.archive), "expired": self.expired}


class FakeActionsServer(FakeGitHubServer):
    def __init__(self, root_directory: Path) -> None:
        super().__init__(root_directory)
        self.artifacts: dict[int, Artifact] = {}
        self.state_by_status: dict[tuple[str, str], str] = {}  # by commit and context

    def create_job_token(self, repository: FakeRepository, permissions: Mapping[str, str]) -> str:
        """Return a GITHUB_TOKEN. `permissions` has a workflow's syntax, and then applies to all tokens."""
        self.app.permissions = {name.replace("-", "_"): level for name, level in permissions.items()}
        self.app.permissions["metadata"] = "read"
        return str(self.app.create_installation_token(repository.installation)["token"])

    def upload_artifact(self, repository: FakeRepository, name: str, content_by_name: Mapping[str, bytes]) -> Artifact:
        buffer = io.BytesIO()
        with ZipFile(buffer, "w") as zip_file:
            for file_name, content in content_by_name.items():
                zip_file.writestr(file_name, content)
        artifact = Artifact(repository.name, name, buffer.getvalue())
        self.artifacts[artifact.id] = artifact
        return artifact

    @override
    def build_response(self, request: Request) -> Response | None:
        if match := re.fullmatch(r"GET /blobs/(\d+)", request.request_line):
            return Response(200, self.artifacts[int(match[1])].archive, {"Content-Type": "application/zip"})
        match = _ACTIONS_ROUTE.fullmatch(request.path)
        if match is None:
            return super().build_response(request)
        self.requests.append(request)
        repository_name, artifact_id, sha = match.groups()
        try:
            self.app.authenticate_token(extract_credential(request))
            if sha:
                return self._create_status(request, sha)
            self.app.require_permission("actions", "read")
            if artifact_id:
                return self._redirect_to_archive(request, int(artifact_id))
            return self._list_artifacts(request, repository_name)
        except ApiError as error:
            return error.response

    def _create_status(self, request: Request, sha: str) -> Response:
        self.app.require_permission("statuses", "write")
        body = request.json
        if body.get("state") not in STATUS_STATES:
            raise ApiError(422, "Validation Failed: state is not valid")
        self.state_by_status[sha, body.get("context", "default")] = body["state"]
        return build_json_response(body | {"id": generate_id()}, 201)

    def _list_artifacts(self, request: Request, repository_name: str) -> Response:
        payloads = [
            artifact.to_payload()
            for artifact in reversed(self.artifacts.values())
            if artifact.repository_name == repository_name and request.query.get("name", artifact.name) == artifact.name
        ]
        return build_page_response(request, payloads, "artifacts")

    def _redirect_to_archive(self, request: Request, artifact_id: int) -> Response:
        if get_or_404(self.artifacts, artifact_id).expired:
            raise ApiError(410, "Artifact has expired")
        return Response(302, b"", {"Location": f"{request.origin}/blobs/{artifact_id}"})
