"""Pull requests, merge groups and the user actions on them."""

import time
from dataclasses import dataclass, field

from demo.github.checks import CheckRun
from demo.github.git import FileChanges
from demo.github.http_messages import JsonObject, build_user_payload, format_timestamp, generate_id
from demo.github.polling import wait_until
lazy from demo.github.repository import FakeRepository

SUMMARY_MARKER = "<!-- skill-referee summary -->"


@dataclass
class Comment:
    login: str
    body: str
    id: int = field(default_factory=generate_id)
    created_at: float = field(default_factory=time.time)
    reactions: list[str] = field(default_factory=list)
    edited_at: float | None = None

    def to_payload(self) -> JsonObject:
        return {
            "id": self.id,
            "user": build_user_payload(self.login),
            "body": self.body,
            "created_at": format_timestamp(self.created_at),
            "updated_at": format_timestamp(self.edited_at or self.created_at),
        }


@dataclass(eq=False)
class FakePullRequest:
    repository: FakeRepository = field(repr=False)
    number: int
    title: str
    author: str
    base: str
    base_sha: str  # as on GitHub, not updated when the base branch advances
    head_sha: str
    changes: FileChanges = field(repr=False)
    draft: bool
    fork: bool
    author_by_sha: dict[str, str]
    state: str = "open"
    comments: list[Comment] = field(default_factory=list)
    review_comments: list[JsonObject] = field(default_factory=list)
    body: str | None = None
    labels: list[str] = field(default_factory=list)
    stack_base: str | None = None  # the branch that its stack targets

    @property
    def branch(self) -> str:
        return f"edit-{self.number}"

    @property
    def checks(self) -> list[CheckRun]:
        """The check runs for `head_sha`, oldest first."""
        return self.repository.list_commit_checks(self.head_sha)

    @property
    def replies(self) -> list[str]:
        """The bodies of the App's comments, except for its summary comment."""
        app_comments = [comment for comment in self.comments if comment.login == self.repository.app.login]
        return [comment.body for comment in app_comments if not comment.body.endswith(SUMMARY_MARKER)]

    @property
    def summary_comments(self) -> list[Comment]:
        app_comments = [comment for comment in self.comments if comment.login == self.repository.app.login]
        return [comment for comment in app_comments if comment.body.endswith(SUMMARY_MARKER)]

    def wait_for_check(self, after: CheckRun | None = None, timeout: float = 60) -> CheckRun:
        return self.repository.wait_for_check(self.head_sha, after, timeout)

    def wait_for_reply(self, count: int = 1, timeout: float = 60) -> str:
        return wait_until(lambda: self.replies[count - 1 :], f"reply {count} on #{self.number}", timeout)[0]

    def push_commit(self, files: FileChanges, *, actor: str | None = None, message: str = "Edit") -> str:
        return self._update_head(self.head_sha, files, {**self.changes, **files}, actor or self.author, message)

    def force_push(self, files: FileChanges | None = None, *, actor: str | None = None) -> str:
        """Replace the branch with one commit on the tip of the base branch. If `files` is None, this is a rebase."""
        changes = self.changes if files is None else files
        self.author_by_sha = {}
        return self._update_head(
            self.repository.branches[self.base], changes, changes, actor or self.author, self.title
        )

    def change_base_branch(self, base: str) -> None:
        changes = {"base": {"ref": {"from": self.base}, "sha": {"from": self.base_sha}}}
        self.base, self.base_sha = base, self.repository.branches[base]
        self.emit_pull_request_event("edited", changes=changes)

    def change_title(self, title: str) -> None:
        changes = {"title": {"from": self.title}}
        self.title = title
        self.emit_pull_request_event("edited", changes=changes)

    def change_body(self, body: str, *, actor: str | None = None) -> None:
        changes = {"body": {"from": self.body or ""}}
        self.body = body
        self.emit_pull_request_event("edited", actor, changes=changes)

    def add_label(self, name: str, *, actor: str = "maintainer") -> None:
        self.labels.append(name)
        self.emit_pull_request_event("labeled", actor, label={"name": name})

    def add_to_stack(self, stack_base: str) -> None:
        self.stack_base = stack_base
        self.emit_pull_request_event("stacked")

    def mark_ready(self) -> None:
        self.draft = False
        self.emit_pull_request_event("ready_for_review")

    def close(self) -> None:
        self.state = "closed"
        self.emit_pull_request_event("closed")

    def reopen(self) -> None:
        self.state = "open"
        self.emit_pull_request_event("reopened")

    def add_to_merge_queue(self) -> MergeGroup:
        base_sha = self.repository.branches[self.base]
        ref = f"refs/heads/gh-readonly-queue/{self.base}/pr-{self.number}-{base_sha}"
        head_sha = self.repository.git.create_commit(ref, base_sha, self.changes, self.author, self.title)
        group = MergeGroup(self.repository, head_sha, ref, base_sha, f"refs/heads/{self.base}")
        group.emit_merge_group_event("checks_requested")
        return group

    def add_issue_comment(self, body: str, *, actor: str = "maintainer") -> Comment:
        comment = Comment(actor, body)
        self.comments.append(comment)
        self._emit_comment_event("created", comment, actor)
        return comment

    def edit_comment(self, comment: Comment, body: str, *, actor: str = "maintainer") -> None:
        comment.body, comment.edited_at = body, max(time.time(), comment.created_at + 1)
        self._emit_comment_event("edited", comment, actor)

    def delete_comment(self, comment: Comment, *, actor: str = "maintainer") -> None:
        self.comments.remove(comment)
        self._emit_comment_event("deleted", comment, actor)

    def emit_pull_request_event(self, action: str, actor: str | None = None, **extra_fields: object) -> None:
        payload = {"action": action, "number": self.number, "pull_request": self.to_payload(), **extra_fields}
        self.repository.emit_event("pull_request", payload, actor or self.author)

    def publish_head(self, actor: str) -> None:
        """Update the head branch, except for a fork, whose commits are reachable only through refs/pull/."""
        if not self.fork:
            self.repository.set_branch_head(self.branch, self.head_sha)
            self.repository.pushes.append((actor, self.branch, self.head_sha))
            self.repository.emit_check_suite_event("requested", self.head_sha, self.author)

    def to_payload(self) -> JsonObject:
        base_repository = self.repository.to_payload()
        head_repository = base_repository
        if self.fork:
            fork_name = f"{self.author}/{base_repository['name']}"
            head_repository = base_repository | {
                "id": base_repository["id"] + 10**9,
                "full_name": fork_name,
                "owner": build_user_payload(self.author),
                "clone_url": f"{self.repository.origin}/{fork_name}.git",
            }
        stack = None
        if self.stack_base:
            stack = {"base": {"ref": self.stack_base, "sha": self.repository.branches[self.stack_base]}}
        return {
            "number": self.number,
            "title": self.title,
            "body": self.body,
            "labels": [{"name": name} for name in self.labels],
            "stack": stack,
            "state": self.state,
            "draft": self.draft,
            "user": build_user_payload(self.author),
            "html_url": f"{base_repository['html_url']}/pull/{self.number}",
            "head": {"sha": self.head_sha, "ref": self.branch, "repo": head_repository},
            "base": {"sha": self.base_sha, "ref": self.base, "repo": base_repository},
        }

    def _update_head(self, parent_sha: str, files: FileChanges, changes: FileChanges, actor: str, message: str) -> str:
        previous_sha = self.head_sha
        self.changes = changes
        self.head_sha = self.repository.git.create_commit(
            f"refs/pull/{self.number}/head", parent_sha, files, actor, message
        )
        self.author_by_sha[self.head_sha] = actor
        self.publish_head(actor)
        self.emit_pull_request_event("synchronize", actor, before=previous_sha, after=self.head_sha)
        return self.head_sha

    def _emit_comment_event(self, action: str, comment: Comment, actor: str) -> None:
        # As on GitHub, the payload links to the pull request but contains no commit SHA.
        link = {"url": f"{self.repository.origin}/repos/{self.repository.name}/pulls/{self.number}"}
        issue = {
            "number": self.number,
            "state": self.state,
            "user": build_user_payload(self.author),
            "pull_request": link,
        }
        self.repository.emit_event(
            "issue_comment", {"action": action, "issue": issue, "comment": comment.to_payload()}, actor
        )


@dataclass(frozen=True)
class MergeGroup:
    repository: FakeRepository = field(repr=False)
    head_sha: str
    head_ref: str
    base_sha: str
    base_ref: str

    def wait_for_check(self, after: CheckRun | None = None, timeout: float = 60) -> CheckRun:
        return self.repository.wait_for_check(self.head_sha, after, timeout)

    def destroy_group(self, reason: str = "dequeued") -> None:
        self.emit_merge_group_event("destroyed", reason=reason)

    def emit_merge_group_event(self, action: str, **extra_fields: object) -> None:
        group = {name: getattr(self, name) for name in ("head_sha", "head_ref", "base_sha", "base_ref")}
        self.repository.emit_event(
            "merge_group", {"action": action, "merge_group": group, **extra_fields}, "github-merge-queue[bot]"
        )
