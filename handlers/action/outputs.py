"""The job summary, the report page and the step's outputs."""

from pathlib import Path

from bot.domain.report import Report
from bot.report.conclusion import get_conclusion
from bot.report.gfm import escape_markdown
from bot.report.markdown import render_check_output
from bot.text.sanitization import sanitize_line
from handlers.action.environment import RunnerEnvironment
lazy from bot.report.html import render_html_page

REPORT_FILE_NAME = "skill-referee-report.html"


def write_outputs(
    environment: RunnerEnvironment, output_directory: Path | None, report: Report, evidence_artifact: str | None
) -> None:
    print(sanitize_line(report.headline))
    value_by_name = {"verdict": report.verdict, "conclusion": get_conclusion(report), "evidence": evidence_artifact}
    if output_directory:
        report_path = output_directory / REPORT_FILE_NAME
        report_path.write_text(render_html_page(report), encoding="utf-8")
        value_by_name["report"] = str(report_path)
    output = render_check_output(report)  # Its size limits are below the 1 MiB of a job summary.
    _append_text(environment.step_summary, f"## {escape_markdown(output.title)}\n\n{output.summary}\n\n{output.text}\n")
    _append_text(environment.output, "".join(f"{name}={value}\n" for name, value in value_by_name.items() if value))


def _append_text(path: Path | None, text: str) -> None:
    if path:
        with path.open("a", encoding="utf-8") as file:
            file.write(text)
