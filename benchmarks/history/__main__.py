"""Verdicts, hold reasons, tokens and dollars over the merged commits of skill repositories, with a fake model.

python -m benchmarks.history GIT_DIRECTORY... [--reads none|linked] [--count N] [--commits FILE]
"""

import argparse
import asyncio
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.history.commits import Commit, clone_without_files, select_commits
from benchmarks.history.model import HistoryModel
from bot.config import Config
from bot.domain.outcomes import Reason, Verdict
from bot.domain.report import Report
from bot.domain.rows import Row
from bot.git.revisions import resolve_local_revisions
from bot.review.request import ReviewRequest
from bot.review.service import ReviewService
from bot.storage.database import Database
from bot.text.sanitization import sanitize_line
from demo.model.serving import serve_app

_FIRST_SHA = re.compile(r"^.*?\b([0-9a-f]{40})\b", re.MULTILINE)


@dataclass(frozen=True)
class Result:
    report: Report
    input_tokens: Counter[str]
    output_token_count: int

    @property
    def open_rows(self) -> list[Row]:
        return [row for row in self.report.rows if row.verdict is not Verdict.PASS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("git_directories", nargs="+", type=Path, metavar="GIT_DIRECTORY")
    parser.add_argument("--reads", choices=("none", "linked"), default="linked", help="the files that the agent reads")
    parser.add_argument("--count", type=int, default=20, help="commits of each repository")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--commits", type=Path, help="review these instead: the first full SHA of each line")
    parser.add_argument(
        "--prices",
        type=float,
        nargs=2,
        default=(1, 5),
        metavar=("INPUT", "OUTPUT"),
        help="dollars for a million tokens",
    )
    options = parser.parse_args()
    listed_shas = set(_FIRST_SHA.findall(options.commits.read_text())) if options.commits else set()
    with TemporaryDirectory() as directory:
        commits = []
        for index, git_directory in enumerate(options.git_directories):
            checkout = Path(directory, str(index))
            clone_without_files(git_directory, checkout)
            commits += select_commits(str(git_directory), checkout, options.count, options.seed, listed_shas)
        if not commits:
            parser.error("found no commit that touches a skill")
        results = asyncio.run(review_commits(commits, HistoryModel(options.reads == "linked"), Path(directory, "data")))
    print_summary(results, *options.prices)


async def review_commits(commits: Sequence[Commit], model: HistoryModel, data_directory: Path) -> list[Result]:
    """Review each of `commits` as if it were the repository's first review, and print one line for each."""
    results = []
    async with serve_app(model) as url:
        config = Config(
            _env_file=None, model="fake", model_base_url=f"{url}/v1", data_dir=data_directory, database_url=None
        )
        with closing(Database(config)) as database:
            async with aclosing(ReviewService(config, database)) as service:
                for commit in commits:
                    model.start_commit(commit)
                    revisions = resolve_local_revisions(commit.checkout, commit.parent_sha, commit.sha)
                    request = ReviewRequest(commit.sha, "1", commit.sha, commit.sha)
                    report = (await service.run_review(revisions, request, lambda _: None)).report
                    results.append(Result(report, model.input_tokens, model.output_token_count))
                    causes = " ".join(sorted({row.reason_code for row in results[-1].open_rows}))
                    columns = (commit.repository_name, commit.sha[:10], f"{model.input_tokens.total():,}", causes)
                    print(*columns, sanitize_line(report.headline, 160), sep="\t", flush=True)
    return results


def print_summary(results: Sequence[Result], input_price: float, output_price: float) -> None:
    def print_share(label: str, count: int) -> None:
        print(f"{label}: {count} ({count / len(results):.1%})")

    print(f"\n{len(results)} commits, with a fake model")
    for verdict in Verdict:
        print_share(verdict.capitalize(), sum(result.report.verdict is verdict for result in results))
    causes = [{classify_cause(row) for row in result.open_rows} for result in results]
    print_share("Stopped by a static finding", sum("static" in each for each in causes))
    print_share("Stopped by another rule", sum("rule" in each for each in causes))
    print_share("Stopped only because the fake cannot pass a new task", sum(each == {"fake"} for each in causes))
    reason_counts = Counter(code for result in results for code in {row.reason_code for row in result.open_rows})
    for reason_code, count in reason_counts.most_common():
        print_share(f"  {reason_code}", count)
    token_counts = [result.input_tokens.total() for result in results]
    prices = [
        (each.input_tokens.total() * input_price + each.output_token_count * output_price) / 1e6 for each in results
    ]
    print("Input tokens: median {:,.0f}, p90 {:,.0f}, maximum {:,.0f}".format(*summarize_values(token_counts)))
    print("Dollars: median {:.2f}, p90 {:.2f}, maximum {:.2f}".format(*summarize_values(prices)))
    for role, token_count in sum((result.input_tokens for result in results), Counter[str]()).most_common():
        print(f"  {role}: {token_count / sum(token_counts):.0%} of input tokens")


def classify_cause(row: Row) -> str:
    if row.reason_code.startswith("lint_") or row.reason_code is Reason.UNLOADABLE:
        return "static"
    return "fake" if row.reason_code is Reason.ADDED_CHECK_FAILS else "rule"


def summarize_values(values: Sequence[float]) -> tuple[float, float, float]:
    ordered = sorted(values)
    return statistics.median(ordered), ordered[int(0.9 * (len(ordered) - 1) + 0.5)], ordered[-1]


if __name__ == "__main__":
    main()
