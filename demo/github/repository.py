"""A repository with the App installed, and the user actions on it."""

from pathlib import Path

from demo.github.app import FakeApp
from demo.github.checks import CheckRun
from demo.github.git import BareRepository, FileChanges
from demo.github.http_messages import JsonObject, build_user_payload, generate_id
from demo.github.polling import wait_until
from demo.github.pull_requests import FakePullRequest
from demo.github.webhooks import WebhookDispatcher

DEFAULT_BRANCH = "main"
DEFAULT_ROLES = {"admin": "admin", "maintainer": "maintain", "author": "write", "writer": "write", "reader": "read"}


class FakeRepository:
    def __init__(
        self,
        name: str,
        installation: int,
        origin: str,
        root_directory: Path,
        app: FakeApp,
        webhooks: WebhookDispatcher,
        object_format: str = "sha1",
    ) -> None:
        self.id = generate_id()
        self.name = name
        self.installation = installation
        self.installed = True
        self.private = False
        self.origin = origin
        self.app = app
        self.roles = dict(DEFAULT_ROLES)  # by login; other users have read access unless `private` is set
        self.git = BareRepository(root_directory / f"{name}.git", DEFAULT_BRANCH, object_format)
        self.branches: dict[str, str] = {}
        self.pulls: dict[int, FakePullRequest] = {}
        self.checks: dict[int, CheckRun] = {}
        self.pushes: list[tuple[str, str, str]] = []  # (login, branch, SHA), oldest first
        self._webhooks = webhooks

    def get_role(self, login: str) -> str:
        return self.roles.get(login, "none" if self.private else "read")

    def commit_to_branch(self, files: FileChanges, *, branch: str = DEFAULT_BRANCH, message: str = "Edit") -> str:
        """Commit `files` to `branch` and return the SHA. A new branch starts from the default branch."""
        parent_sha = self.branches.get(branch, self.branches.get(DEFAULT_BRANCH))
        self.branches[branch] = self.git.create_commit(f"refs/heads/{branch}", parent_sha, files, "maintainer", message)
        return self.branches[branch]

    def set_branch_head(self, branch: str, sha: str) -> None:
        self.git.update_ref(f"refs/heads/{branch}", sha)
        self.branches[branch] = sha

    def open_pull_request(
        self,
        head: FileChanges | FakePullRequest,
        *,
        title: str = "Edit",
        body: str | None = None,
        actor: str = "author",
        base: str = DEFAULT_BRANCH,
        draft: bool = False,
        fork: bool = False,
        stack_base: str | None = None,
    ) -> FakePullRequest:
        """Open a pull request. `head` is the changes for one new commit, or a pull request whose head to reuse."""
        number, base_sha = len(self.pulls) + 1, self.branches[base]
        ref = f"refs/pull/{number}/head"
        if isinstance(head, FakePullRequest):
            head_sha, changes, author_by_sha = head.head_sha, head.changes, dict(head.author_by_sha)
            self.git.update_ref(ref, head_sha)
        else:
            changes = head
            head_sha = self.git.create_commit(ref, base_sha, changes, actor, title)
            author_by_sha = {head_sha: actor}
        pull_request = FakePullRequest(
            self, number, title, actor, base, base_sha, head_sha, changes, draft, fork, author_by_sha
        )
        pull_request.body, pull_request.stack_base = body, stack_base
        self.pulls[number] = pull_request
        pull_request.publish_head(actor)
        pull_request.emit_pull_request_event("opened")
        return pull_request

    def list_commit_checks(self, sha: str) -> list[CheckRun]:
        """Return the check runs for `sha`, oldest first."""
        return [check_run for check_run in list(self.checks.values()) if check_run.head_sha == sha]

    def wait_for_check(self, sha: str, after: CheckRun | None = None, timeout: float = 60) -> CheckRun:
        """Wait until the latest check run for `sha` is completed and newer than `after`, and return it."""

        def find_completed_run() -> CheckRun | None:
            check_runs = self.list_commit_checks(sha)
            if not check_runs:
                return None
            latest_run = check_runs[-1]
            if latest_run.completed and (after is None or latest_run.id > after.id):
                return latest_run
            return None

        return wait_until(find_completed_run, f"a completed check on {sha[:7]}", timeout)

    def click_button(self, check_run: CheckRun, identifier: str, *, actor: str = "maintainer") -> None:
        if identifier not in check_run.buttons:
            raise LookupError(f"Unknown button {identifier!r}; the check run has {check_run.buttons}.")
        self.emit_check_run_event("requested_action", check_run, actor, requested_action={"identifier": identifier})

    def rerequest_check_run(self, check_run: CheckRun, *, actor: str = "maintainer") -> None:
        self.emit_check_run_event("rerequested", check_run, actor)

    def rerequest_check_suite(self, sha: str, *, actor: str = "maintainer") -> None:
        self.emit_check_suite_event("rerequested", sha, actor)

    def emit_check_run_event(self, action: str, check_run: CheckRun, actor: str, **extra_fields: object) -> None:
        suite = self._build_check_suite_payload(check_run.head_sha)
        payload = check_run.to_payload() | {"check_suite": suite, "pull_requests": suite["pull_requests"]}
        self.emit_event("check_run", {"action": action, "check_run": payload, **extra_fields}, actor)

    def emit_check_suite_event(self, action: str, sha: str, actor: str) -> None:
        self.emit_event("check_suite", {"action": action, "check_suite": self._build_check_suite_payload(sha)}, actor)

    def emit_event(self, event_name: str, payload: JsonObject, actor: str) -> None:
        """Deliver a webhook: synchronously if `actor` is a user, and asynchronously if it is the App."""
        if self.installed:
            common_fields = {
                "repository": self.to_payload(),
                "installation": {"id": self.installation},
                "sender": build_user_payload(actor),
            }
            self._webhooks.emit_event(event_name, payload | common_fields, wait=actor != self.app.login)

    def to_payload(self) -> JsonObject:
        owner, name = self.name.split("/")
        return {
            "id": self.id,
            "name": name,
            "full_name": self.name,
            "owner": build_user_payload(owner),
            "private": self.private,
            "visibility": "private" if self.private else "public",
            "default_branch": DEFAULT_BRANCH,
            "html_url": f"{self.origin}/{self.name}",
            "clone_url": f"{self.origin}/{self.name}.git",
        }

    def _build_check_suite_payload(self, sha: str) -> JsonObject:
        """Return the check suite for `sha`. As on GitHub, it omits pull requests from forks and in merge groups."""
        summaries = []
        for pull_request in list(self.pulls.values()):
            if pull_request.head_sha == sha and pull_request.state == "open" and not pull_request.fork:
                payload = pull_request.to_payload()
                summaries.append({key: payload[key] for key in ("number", "head", "base")})
        return {
            "id": int(sha[:9], 16),
            "head_sha": sha,
            "head_branch": summaries[0]["head"]["ref"] if summaries else None,
            "app": {"id": self.app.id, "slug": self.app.slug},
            "pull_requests": summaries,
        }
