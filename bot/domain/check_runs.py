"""The content of a check run: `bot.report` renders it and `bot.github` publishes it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

type AnnotationLevel = Literal["failure", "warning", "notice"]


class Conclusion(StrEnum):
    SUCCESS = "success"
    NEUTRAL = "neutral"
    ACTION_REQUIRED = "action_required"
    FAILURE = "failure"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class CheckOutput:
    title: str  # GitHub shows it as plain text, above the summary
    summary: str
    text: str


@dataclass(frozen=True)
class Annotation:
    path: str
    start_line: int
    end_line: int
    level: AnnotationLevel
    title: str
    message: str


@dataclass(frozen=True)
class Button:
    identifier: str
    label: str
    description: str


@dataclass(frozen=True)
class CheckContent:
    output: CheckOutput
    conclusion: Conclusion | None = None  # None while it runs
    details_url: str | None = None
    buttons: tuple[Button, ...] = ()
    annotations: tuple[Annotation, ...] = ()
