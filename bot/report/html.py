"""Render a report as a self-contained HTML page, with no scripts and no external assets."""

from base64 import b64encode
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bot.domain.benchmarks import Benchmark
from bot.domain.replays import Side, UserMessage
from bot.domain.report import PairResult, Report
from bot.domain.rows import Row
from bot.report import (
    ablation_labels,
    benchmark_output,
    change_labels,
    cost_labels,
    diff_excerpts,
    evidence_labels,
    labels,
    word_diff,
)
from bot.report.next_steps import list_next_steps
from bot.text.sanitization import escape_control_characters


def format_hash_source(inline_text: str) -> str:
    """Return the Content-Security-Policy source that allows the inline style or script `inline_text`."""
    return f"'sha256-{b64encode(sha256(inline_text.encode()).digest()).decode()}'"


STYLESHEET = (files("bot.report") / "templates/page.css").read_text("utf-8")
_META_TAG_POLICY = (
    f"default-src 'none'; style-src {format_hash_source(STYLESHEET)}; base-uri 'none'; form-action 'none'"
)
CONTENT_SECURITY_POLICY = f"{_META_TAG_POLICY}; frame-ancestors 'none'"  # not supported in a meta tag


@dataclass(frozen=True, kw_only=True)
class PageContext:
    """What the App knows about a report beyond its content. A URL is shown only if it is HTTP(S) or a path."""

    repository: str = ""  # OWNER/NAME
    repository_url: str = ""
    pull_number: int | None = None
    pull_title: str = ""
    pull_url: str = ""
    created_at: datetime | None = None
    superseded_by_url: str = ""  # the page of the review that replaced this one
    is_ablation_running: bool = False
    is_closed: bool = False  # the pull request or its merge group is closed, and this review was its last


def _sanitize_template_value(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return escape_control_characters(value)
    return value


def _is_pair_result(row: Row) -> bool:
    return isinstance(row, PairResult)


def _is_user_message(step: object) -> bool:
    return isinstance(step, UserMessage)


def _is_web_url(url: str) -> bool:
    return url.startswith(("https://", "http://", "/"))


TEMPLATE_ENVIRONMENT = Environment(
    loader=PackageLoader("bot.report"),
    autoescape=True,
    finalize=_sanitize_template_value,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATE_ENVIRONMENT.globals.update(
    ablation_labels=ablation_labels,
    change_labels=change_labels,
    cost_labels=cost_labels,
    diff_excerpts=diff_excerpts,
    evidence_labels=evidence_labels,
    labels=labels,
    word_diff=word_diff,
    is_pair_result=_is_pair_result,
    is_user_message=_is_user_message,
    is_web_url=_is_web_url,
    Side=Side,
    UTC=UTC,
)


def render_html_page(report: Report, json_url: str | None = None, context: PageContext = PageContext()) -> str:
    """Render `report`, with a download link to `json_url` and the pull request that `context` describes.

    The App passes `json_url`. If it is None, the page is a local file and contains no `/referee` commands. The page of
    a superseded or closed report has no next steps, and one whose ablation is running reloads itself.
    """
    is_current = not context.superseded_by_url and not context.is_closed
    return TEMPLATE_ENVIRONMENT.get_template("page.html").render(
        report=report,
        context=context,
        steps=list_next_steps(report, on_github=json_url is not None) if is_current else [],
        json_url=json_url,
        stylesheet=Markup(STYLESHEET),
        content_security_policy=_META_TAG_POLICY,
    )


def render_benchmark_page(benchmark: Benchmark) -> str:
    return TEMPLATE_ENVIRONMENT.get_template("benchmark.html").render(
        benchmark=benchmark,
        benchmark_output=benchmark_output,
        stylesheet=Markup(STYLESHEET),
        content_security_policy=_META_TAG_POLICY,
    )
