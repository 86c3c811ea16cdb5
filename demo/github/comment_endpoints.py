"""The REST endpoints for comments, review comments and reactions."""

from demo.github.app import FakeApp
from demo.github.http_messages import (
    ApiError,
    Request,
    Response,
    build_json_response,
    build_page_response,
    build_user_payload,
    generate_id,
    get_or_404,
)
from demo.github.pull_requests import Comment
from demo.github.repository import FakeRepository

MAX_COMMENT_CHARACTERS = 65_536
REACTIONS = ("+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes")


def list_comments(request: Request, repository: FakeRepository, number: str) -> Response:
    pull_request = get_or_404(repository.pulls, int(number))
    since = request.query.get("since", "")
    payloads = [comment.to_payload() for comment in pull_request.comments]
    return build_page_response(request, [payload for payload in payloads if payload["created_at"] >= since])


def create_comment(request: Request, repository: FakeRepository, number: str) -> Response:
    body = _read_body(request)
    comment = get_or_404(repository.pulls, int(number)).add_issue_comment(body, actor=FakeApp.login)
    return build_json_response(comment.to_payload(), 201)


def update_comment(request: Request, repository: FakeRepository, comment_id: str) -> Response:
    comment = _get_comment(repository, comment_id)
    comment.body = _read_body(request)
    return build_json_response(comment.to_payload())


def create_reaction(request: Request, repository: FakeRepository, comment_id: str) -> Response:
    reactions = _get_comment(repository, comment_id).reactions
    content = request.json.get("content")
    if content not in REACTIONS:
        raise ApiError(422, "Validation Failed: content is not a reaction")
    payload = {"id": generate_id(), "content": content, "user": build_user_payload(FakeApp.login)}
    if content in reactions:
        return build_json_response(payload)
    reactions.append(content)
    return build_json_response(payload, 201)


def list_review_comments(request: Request, repository: FakeRepository, number: str) -> Response:
    return build_page_response(request, get_or_404(repository.pulls, int(number)).review_comments)


def create_review_comment(request: Request, repository: FakeRepository, number: str) -> Response:
    pull_request = get_or_404(repository.pulls, int(number))
    fields = request.json
    if fields.get("commit_id") not in pull_request.author_by_sha:
        raise ApiError(422, "Validation Failed: commit_id is not part of the pull request")
    end_line = fields.get("line", 0)
    start_line = fields.get("start_line", end_line)
    if "start_line" in fields and start_line >= end_line:
        raise ApiError(422, "Validation Failed: start_line must precede the end line")
    hunks = repository.git.list_diff_hunks(repository.branches[pull_request.base], fields["commit_id"], fields["path"])
    if not any(start_line in hunk and end_line in hunk for hunk in hunks):
        raise ApiError(422, "Validation Failed: the lines must be part of one hunk of the diff")
    comment = fields | {"id": generate_id(), "body": _read_body(request), "user": build_user_payload(FakeApp.login)}
    pull_request.review_comments.append(comment)
    return build_json_response(comment, 201)


def _read_body(request: Request) -> str:
    body: str = request.json.get("body", "")
    if not 0 < len(body) <= MAX_COMMENT_CHARACTERS:
        raise ApiError(422, f"Validation Failed: body must have 1 to {MAX_COMMENT_CHARACTERS} characters")
    return body


def _get_comment(repository: FakeRepository, comment_id: str) -> Comment:
    comment_by_id = {}
    for pull_request in list(repository.pulls.values()):
        for comment in pull_request.comments:
            comment_by_id[comment.id] = comment
    return get_or_404(comment_by_id, int(comment_id))
