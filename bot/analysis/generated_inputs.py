"""The inputs that a model writes for a probe or a drafted task. They are untrusted, like the skill that it read."""

from contextlib import suppress
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints, model_validator

from bot.domain.files import File
from bot.evals.errors import UnsupportedError
from bot.evals.workspace import normalize_workspace_path
from bot.text.phrases import format_excerpt

type Text = Annotated[str, StringConstraints(max_length=20_000)]
type Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]

MAX_ITEMS = 12  # of each of a task's files, commands and tools


class GeneratedInputs(BaseModel):
    files: dict[Name, Text] = Field(default={}, max_length=MAX_ITEMS)
    user_facts: Text = ""

    @model_validator(mode="before")
    @classmethod
    def drop_null_values(cls, value: object) -> object:
        return {key: item for key, item in value.items() if item is not None} if isinstance(value, dict) else value

    def build_files(self) -> tuple[File, ...]:
        """Raises ValueError for a path outside the workspace."""
        return tuple(File(normalize_generated_path(path), text.encode()) for path, text in self.files.items())


def normalize_generated_path(path: str) -> str:
    """Return `path` relative to the workspace, or under `~/` or `/tmp/`. Raises ValueError for any other."""
    with suppress(UnsupportedError):
        if normalized := normalize_workspace_path(path):
            return normalized
    raise ValueError(f"the path {format_excerpt(path)} is outside the workspace")
