"""Check runs, and GitHub's validation of them."""

import time
from dataclasses import dataclass, field

from demo.github.app import FakeApp
from demo.github.http_messages import ApiError, JsonObject, format_timestamp, generate_id

CONCLUSIONS = ("success", "neutral", "skipped", "failure", "action_required", "cancelled", "timed_out")
PASSING_CONCLUSIONS = CONCLUSIONS[:3]  # these satisfy a required check
MAX_TEXT_BYTES = 65_535
MAX_ANNOTATIONS_PER_REQUEST = 50
MAX_ACTIONS = 3
MAX_ACTION_FIELD_LENGTHS = {"label": 20, "description": 40, "identifier": 20}


@dataclass
class CheckRun:
    name: str
    head_sha: str
    id: int = field(default_factory=generate_id)
    external_id: str = ""
    details_url: str = ""
    status: str = "queued"
    conclusion: str | None = None
    title: str = ""
    summary: str = ""
    text: str = ""
    actions: list[JsonObject] = field(default_factory=list)
    annotations: list[JsonObject] = field(default_factory=list)
    title_history: list[str] = field(default_factory=list)
    started_at: float = field(default_factory=time.time)
    completed: float | None = None  # completion time, in epoch seconds

    @property
    def buttons(self) -> list[str]:
        if not self.completed:
            return []
        return [action["identifier"] for action in self.actions]

    def apply_update(self, body: JsonObject) -> None:
        _validate_check_run(body)
        for name in ("name", "external_id", "details_url", "actions"):
            setattr(self, name, body.get(name, getattr(self, name)))
        output = body.get("output")
        if output:
            self.title, self.summary = output["title"], output["summary"]
            self.text = output.get("text", self.text)
            self.title_history.append(self.title)
            self.annotations += output.get("annotations", [])
        if self.completed:
            return  # GitHub returns 200, but does not reliably reopen a run or change its conclusion.
        if "conclusion" in body:
            self.status = "completed"
            self.conclusion = body["conclusion"]
            self.completed = time.time()
        else:
            self.status = body.get("status", self.status)

    def to_payload(self) -> JsonObject:
        output = {"title": self.title, "summary": self.summary, "text": self.text}
        return {
            "id": self.id,
            "name": self.name,
            "head_sha": self.head_sha,
            "external_id": self.external_id,
            "details_url": self.details_url,
            "status": self.status,
            "conclusion": self.conclusion,
            "started_at": format_timestamp(self.started_at),
            "completed_at": format_timestamp(self.completed) if self.completed else None,
            "output": {name: text or None for name, text in output.items()}
            | {"annotations_count": len(self.annotations)},
            "app": {"id": FakeApp.id, "slug": FakeApp.slug},
        }


def _validate_check_run(body: JsonObject) -> None:
    _require_valid(body.get("status", "queued") in ("queued", "in_progress", "completed"), "status is not valid")
    if body.get("status") == "completed" or "completed_at" in body or "conclusion" in body:
        _require_valid(body.get("conclusion") in CONCLUSIONS, "conclusion is missing or not valid")
    actions = body.get("actions", [])
    _require_valid(len(actions) <= MAX_ACTIONS, f"No more than {MAX_ACTIONS} actions are allowed")
    for action in actions:
        for name, max_length in MAX_ACTION_FIELD_LENGTHS.items():
            _require_valid(
                0 < len(action.get(name, "")) <= max_length, f"{name} must have 1 to {max_length} characters"
            )
    if "output" in body:
        _validate_output(body["output"])


def _validate_output(output: JsonObject) -> None:
    _require_valid("title" in output and "summary" in output, "output requires title and summary")
    for name in ("summary", "text"):
        text = output.get(name, "")
        _require_valid(
            isinstance(text, str) and len(text.encode()) <= MAX_TEXT_BYTES,
            f"{name} must be a string of at most {MAX_TEXT_BYTES} bytes",
        )
    annotations = output.get("annotations", [])
    _require_valid(
        len(annotations) <= MAX_ANNOTATIONS_PER_REQUEST,
        f"No more than {MAX_ANNOTATIONS_PER_REQUEST} annotations are allowed",
    )
    for annotation in annotations:
        _require_valid(annotation.keys() >= {"path", "start_line", "end_line", "message"}, "annotation is incomplete")
        _require_valid(
            annotation.get("annotation_level") in ("notice", "warning", "failure"), "annotation_level is not valid"
        )
        _require_valid(annotation["start_line"] <= annotation["end_line"], "end_line is before start_line")
        _require_valid(
            annotation["start_line"] == annotation["end_line"] or "start_column" not in annotation,
            "start_column requires start_line == end_line",
        )
        _require_valid(len(annotation.get("title", "")) <= 255, "annotation title is too long")
        for name in ("message", "raw_details"):
            _require_valid(len(annotation.get(name, "").encode()) <= MAX_TEXT_BYTES, f"annotation {name} is too long")


def _require_valid(condition: bool, message: str) -> None:
    if not condition:
        raise ApiError(422, f"Validation Failed: {message}")
