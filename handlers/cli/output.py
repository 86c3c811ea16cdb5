"""Command-line output. Results go to stdout; errors and progress go to stderr."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.text import Text

from bot.domain.plan import ProgressCallback
from bot.text.sanitization import sanitize_line

MAX_ERROR_LENGTH = 2000


def print_line(text: str = "", indent: int = 0) -> None:
    """Print `text` as one line, indented by `indent` levels. It is sanitized, as it may come from a skill or model."""
    print("  " * indent + sanitize_line(text))


def print_error(message: str) -> None:
    print(f"referee: {sanitize_line(message, MAX_ERROR_LENGTH)}", file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


@contextmanager
def display_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that updates a status line if stderr is a terminal, and otherwise prints each new stage."""
    if sys.stderr.isatty():
        with Console(stderr=True).status("Planning") as status:
            yield lambda message: status.update(Text(sanitize_line(message)))
        return

    previous_stage = ""

    def print_new_stage(message: str) -> None:
        nonlocal previous_stage
        stage = message.partition(",")[0]  # A counter may follow the comma.
        if stage != previous_stage:
            previous_stage = stage
            print(sanitize_line(message), file=sys.stderr)

    yield print_new_stage
