"""The REST endpoints that say who a user is and which repositories a token can read."""

from collections.abc import Callable, Mapping
from hashlib import sha256

from demo.github.app import FakeApp
from demo.github.http_messages import (
    ApiError,
    Request,
    Response,
    build_json_response,
    build_page_response,
    build_user_payload,
    extract_credential,
    get_or_404,
)
from demo.github.oauth import FakeOAuth
from demo.github.repository import FakeRepository


class UserEndpoints:
    def __init__(self, app: FakeApp, oauth: FakeOAuth, repositories: Mapping[str, FakeRepository]) -> None:
        self._app = app
        self._oauth = oauth
        self._repositories = repositories
        self.routes: dict[str, Callable[..., Response]] = {
            "GET /user": self._get_user,
            "GET /user/installations": self._list_installations,
            r"GET /user/installations/(\d+)/repositories": self._list_installation_repositories,
            "DELETE /applications/([^/]+)/token": self._delete_token,
            "GET /repos/([^/]+/[^/]+)": self._get_repository,
            "GET /repos/([^/]+/[^/]+)/commits": self._list_commits,
        }

    def _get_user(self, request: Request) -> Response:
        return build_json_response(build_user_payload(self._oauth.authenticate_user(request)))

    def _list_installations(self, request: Request) -> Response:
        installation_ids = sorted({repository.installation for repository in self._list_user_repositories(request)})
        return build_page_response(request, [{"id": each} for each in installation_ids], "installations")

    def _list_installation_repositories(self, request: Request, installation_id: str) -> Response:
        repositories = self._list_user_repositories(request)
        payloads = [each.to_payload() for each in repositories if each.installation == int(installation_id)]
        return build_page_response(request, payloads, "repositories")

    def _delete_token(self, request: Request, client_id: str) -> Response:
        if client_id != self._app.client_id or extract_credential(request) != f"{client_id}:{self._app.client_secret}":
            raise ApiError(404, "Not Found")
        self._oauth.login_by_token.pop(request.json["access_token"], None)
        return Response(204, b"", {})

    def _get_repository(self, request: Request, full_name: str) -> Response:
        response = build_json_response(self._get_readable_repository(request, full_name).to_payload())
        etag = f'W/"{sha256(response.body).hexdigest()}"'
        if request.headers.get("if-none-match") == etag:
            return Response(304, b"", {"ETag": etag})
        return Response(200, response.body, {**response.headers, "ETag": etag})

    def _list_commits(self, request: Request, full_name: str) -> Response:
        repository = self._get_readable_repository(request, full_name)
        self._app.require_permission("contents", "read")
        return build_page_response(request, [{"sha": sha} for sha in repository.branches.values()])

    def _list_user_repositories(self, request: Request) -> list[FakeRepository]:
        login = self._oauth.authenticate_user(request)
        return [each for each in list(self._repositories.values()) if each.installed and login in each.roles]

    def _get_readable_repository(self, request: Request, full_name: str) -> FakeRepository:
        """Return the repository `full_name` if it is public, or if the token in `request` can read it."""
        credential = extract_credential(request)
        login = self._oauth.login_by_token.get(credential)
        installation_id = self._app.authenticate_token(credential) if credential and not login else None
        repository_by_name = {name.lower(): each for name, each in list(self._repositories.items())}
        repository = get_or_404(repository_by_name, full_name.lower())
        has_access = login in repository.roles or installation_id == repository.installation
        if repository.private and not (repository.installed and has_access):
            raise ApiError(404, "Not Found")
        return repository
