"""Terminal rendering of pull requests, comments and check runs."""

import difflib
import itertools
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.markdown import Markdown
from rich.panel import Panel
from rich.segment import Segment, SegmentLines
from rich.text import Text

from demo.github import CheckRun, FakePullRequest
from demo.scenarios import Scenario
from demo.stack import read_example_skills

COLOR_BY_CONCLUSION = {"success": "green", "failure": "red", "action_required": "yellow"}


def print_pull_request(console: Console, pull_request: FakePullRequest, scenario: Scenario) -> None:
    console.print()
    console.rule(Text(f"Pull request #{pull_request.number}: {pull_request.title}", "bold"), align="left")
    for path, text in scenario.files.items():
        console.print(Text(path, "dim"))
        for line in difflib.ndiff(read_example_skills()[path].decode().splitlines(), text.splitlines()):
            if line[0] in "+-":
                console.print(Text(line, "green" if line[0] == "+" else "red"))


def print_comment(console: Console, login: str, body: str) -> None:
    console.print(Text.assemble((f"{login} comments: ", "bold"), body))


def print_check_run(console: Console, check_run: CheckRun, with_link: bool) -> None:
    color = COLOR_BY_CONCLUSION.get(str(check_run.conclusion), "white")
    body = Group(Text(check_run.title, f"bold {color}"), _CompactMarkdown(check_run.summary))
    buttons = "  ".join(f"[ {action['label']} ]" for action in check_run.actions)
    title = Text(f"{check_run.name}: {check_run.conclusion}")
    console.print(Panel(body, title=title, title_align="left", subtitle=Text(buttons) or None, border_style=color))
    if with_link:
        console.print(Text(f"Report: {check_run.details_url}"), soft_wrap=True)


@dataclass(frozen=True)
class _CompactMarkdown:
    """Markdown with consecutive blank lines collapsed, so that a check run fits on one screen."""

    markup: str

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        lines = console.render_lines(Markdown(self.markup), options)
        for is_blank, line_group in itertools.groupby(lines, _is_blank_line):
            yield SegmentLines([[]] if is_blank else line_group, new_lines=True)


def _is_blank_line(line: list[Segment]) -> bool:
    return not any(segment.text.strip() for segment in line)
