"""The REST endpoints that the App uses, and git's smart HTTP protocol."""

import re
import sys
import threading
from collections.abc import Callable, Mapping
from urllib.parse import unquote

from demo.github import comment_endpoints
from demo.github.app import FakeApp
from demo.github.checks import CheckRun
from demo.github.http_messages import (
    ApiError,
    JsonObject,
    Request,
    Response,
    build_json_response,
    build_next_link_header,
    build_page_response,
    build_user_payload,
    extract_credential,
    get_or_404,
    get_page_size,
)
from demo.github.oauth import FakeOAuth
from demo.github.repository import FakeRepository
from demo.github.user_endpoints import UserEndpoints
from demo.github.webhooks import WebhookDispatcher

MAX_LISTED_COMMITS = 250
PERMISSION_BY_ROLE = {"maintain": "write", "triage": "read"}  # any other role is its own permission name
_FULL_NAME = r"([^/]+/[^/]+)"
_MANIFEST_CONVERSION_ROUTE = "POST /app-manifests/([^/]+)/conversions"


class ApiRouter:
    def __init__(self, app: FakeApp, webhooks: WebhookDispatcher, repositories: Mapping[str, FakeRepository]) -> None:
        self._app = app
        self._webhooks = webhooks
        self._repositories = repositories
        self._lock = threading.Lock()
        self.oauth = FakeOAuth(app)
        self._user_endpoints = UserEndpoints(app, self.oauth, repositories)
        self._app_routes: dict[str, Callable[..., Response]] = {
            "GET /app": self._get_app,
            r"POST /app/installations/(\d+)/access_tokens": self._create_installation_token,
            "GET /app/hook/deliveries": self._list_deliveries,
            r"POST /app/hook/deliveries/(\d+)/attempts": self._redeliver_webhook,
            f"GET /repos/{_FULL_NAME}/installation": self._get_installation,
        }

    @property
    def endpoints(self) -> list[str]:
        """The regular expression for each REST endpoint's "METHOD /path"."""
        return [_MANIFEST_CONVERSION_ROUTE, *self._user_endpoints.routes, *self._app_routes, *_REPOSITORY_ROUTES]

    def dispatch_request(self, request: Request) -> Response:
        match = re.fullmatch(rf"/{_FULL_NAME}\.git(/.*)", request.path)
        if match:
            repository = self._authorize_request(request, match[1], "contents", "read")
            return repository.git.serve_request(request, match[2])
        match = re.fullmatch(_MANIFEST_CONVERSION_ROUTE, request.request_line)
        if match:
            return build_json_response(self._app.exchange_manifest_code(match[1], request.origin), 201)
        for pattern, handler in (self.oauth.routes | self._user_endpoints.routes).items():
            match = re.fullmatch(pattern, request.request_line)
            if match:
                return handler(request, *match.groups())
        for pattern, handler in self._app_routes.items():
            match = re.fullmatch(pattern, request.request_line)
            if match:
                self._app.verify_jwt(extract_credential(request))
                return handler(request, *match.groups())
        for pattern, (permission, handler) in _REPOSITORY_ROUTES.items():
            match = re.fullmatch(pattern, request.request_line)
            if match:
                full_name, *path_arguments = map(unquote, match.groups())
                access_level = "read" if request.method == "GET" else "write"
                repository = self._authorize_request(request, full_name, permission, access_level)
                with self._lock:
                    return handler(request, repository, *path_arguments)
        raise ApiError(404, "Not Found")

    def _authorize_request(
        self, request: Request, full_name: str, permission: str, access_level: str
    ) -> FakeRepository:
        """Return the repository `full_name` if the token in `request` has `permission` on it at `access_level`."""
        installation_id = self._app.authenticate_token(extract_credential(request))
        repository = self._get_installed_repository(full_name)
        if repository.installation != installation_id:
            raise ApiError(404, "Not Found")
        self._app.require_permission(permission, access_level)
        return repository

    def _get_installed_repository(self, full_name: str) -> FakeRepository:
        repository = get_or_404(self._repositories, full_name)
        if not repository.installed:
            raise ApiError(404, "Not Found")
        return repository

    def _get_app(self, request: Request) -> Response:
        return build_json_response(self._app.to_payload(request.origin))

    def _get_installation(self, request: Request, full_name: str) -> Response:
        return build_json_response({"id": self._get_installed_repository(full_name).installation})

    def _create_installation_token(self, request: Request, installation_id: str) -> Response:
        for repository in list(self._repositories.values()):
            if repository.installed and repository.installation == int(installation_id):
                return build_json_response(self._app.create_installation_token(repository.installation), 201)
        raise ApiError(404, "Not Found")

    def _list_deliveries(self, request: Request) -> Response:
        deliveries = self._webhooks.deliveries[: int(request.query.get("cursor", sys.maxsize))]
        start_index = max(len(deliveries) - get_page_size(request), 0)
        page = deliveries[start_index:][::-1]
        if request.query.get("status") == "failure":
            page = [delivery for delivery in page if delivery.status >= 400]  # excludes timeouts (status 0)
        headers = build_next_link_header(request, cursor=start_index) if start_index else {}
        return build_json_response([delivery.to_payload() for delivery in page], headers=headers)

    def _redeliver_webhook(self, request: Request, delivery_id: str) -> Response:
        event_by_delivery_id = {delivery.id: delivery.event for delivery in self._webhooks.deliveries}
        self._webhooks.schedule_delivery(get_or_404(event_by_delivery_id, int(delivery_id)), redelivery=True)
        return build_json_response({}, 202)


def _get_pull_request(request: Request, repository: FakeRepository, number: str) -> Response:
    return build_json_response(get_or_404(repository.pulls, int(number)).to_payload())


def _list_commits(request: Request, repository: FakeRepository, number: str) -> Response:
    pull_request = get_or_404(repository.pulls, int(number))
    commits = [
        {"sha": sha, "author": build_user_payload(author), "committer": None}
        for sha, author in list(pull_request.author_by_sha.items())
    ]
    return build_page_response(request, commits[:MAX_LISTED_COMMITS])


def _list_activities(request: Request, repository: FakeRepository) -> Response:
    activities: list[JsonObject] = [
        {"after": sha, "ref": f"refs/heads/{branch}", "activity_type": "push", "actor": build_user_payload(login)}
        for login, branch, sha in reversed(repository.pushes)
        if request.query.get("actor", login) == login
    ]
    return build_page_response(request, activities)


def _get_permission(request: Request, repository: FakeRepository, login: str) -> Response:
    role = repository.get_role(login)
    permission = PERMISSION_BY_ROLE.get(role, role)
    return build_json_response({"permission": permission, "role_name": role, "user": build_user_payload(login)})


def _create_check_run(request: Request, repository: FakeRepository) -> Response:
    body = request.json
    if not body.get("name") or body.get("head_sha") not in repository.git.commit_shas:
        raise ApiError(422, "Validation Failed: name is required, and head_sha must be the SHA of a commit")
    check_run = CheckRun(body["name"], body["head_sha"])
    check_run.apply_update(body)
    repository.checks[check_run.id] = check_run
    actions = ("created", "completed") if check_run.completed else ("created",)
    for action in actions:
        repository.emit_check_run_event(action, check_run, FakeApp.login)
    return build_json_response(check_run.to_payload(), 201)


def _update_check_run(request: Request, repository: FakeRepository, check_run_id: str) -> Response:
    check_run = get_or_404(repository.checks, int(check_run_id))
    was_completed = bool(check_run.completed)
    check_run.apply_update(request.json)
    if check_run.completed and not was_completed:
        repository.emit_check_run_event("completed", check_run, FakeApp.login)
    return build_json_response(check_run.to_payload())


def _list_annotations(request: Request, repository: FakeRepository, check_run_id: str) -> Response:
    return build_page_response(request, get_or_404(repository.checks, int(check_run_id)).annotations)


def _list_check_runs(request: Request, repository: FakeRepository, sha: str) -> Response:
    if sha not in repository.git.commit_shas:
        raise ApiError(422, f"No commit found for SHA: {sha}")
    runs = repository.list_commit_checks(sha)
    if "check_name" in request.query:
        runs = [run for run in runs if run.name == request.query["check_name"]]
    if request.query.get("filter", "latest") == "latest":
        runs = list({run.name: run for run in runs}.values())
    if "status" in request.query:
        runs = [run for run in runs if run.status == request.query["status"]]
    return build_page_response(request, [run.to_payload() for run in reversed(runs)], "check_runs")


# Maps a "METHOD /path" pattern to the required permission and the handler.
_REPOSITORY_ROUTES: dict[str, tuple[str, Callable[..., Response]]] = {
    rf"GET /repos/{_FULL_NAME}/pulls/(\d+)": ("pull_requests", _get_pull_request),
    rf"GET /repos/{_FULL_NAME}/pulls/(\d+)/commits": ("pull_requests", _list_commits),
    rf"GET /repos/{_FULL_NAME}/collaborators/([^/]+)/permission": ("metadata", _get_permission),
    rf"POST /repos/{_FULL_NAME}/check-runs": ("checks", _create_check_run),
    rf"PATCH /repos/{_FULL_NAME}/check-runs/(\d+)": ("checks", _update_check_run),
    rf"GET /repos/{_FULL_NAME}/check-runs/(\d+)/annotations": ("checks", _list_annotations),
    rf"GET /repos/{_FULL_NAME}/commits/([^/]+)/check-runs": ("checks", _list_check_runs),
    rf"GET /repos/{_FULL_NAME}/issues/(\d+)/comments": ("pull_requests", comment_endpoints.list_comments),
    rf"POST /repos/{_FULL_NAME}/issues/(\d+)/comments": ("pull_requests", comment_endpoints.create_comment),
    rf"POST /repos/{_FULL_NAME}/issues/comments/(\d+)/reactions": ("pull_requests", comment_endpoints.create_reaction),
    rf"PATCH /repos/{_FULL_NAME}/issues/comments/(\d+)": ("pull_requests", comment_endpoints.update_comment),
    rf"GET /repos/{_FULL_NAME}/pulls/(\d+)/comments": ("pull_requests", comment_endpoints.list_review_comments),
    rf"POST /repos/{_FULL_NAME}/pulls/(\d+)/comments": ("pull_requests", comment_endpoints.create_review_comment),
    rf"GET /repos/{_FULL_NAME}/activity": ("contents", _list_activities),
}
