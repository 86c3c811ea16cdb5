"""The arguments of each subcommand. Each destination is a parameter of that subcommand's `run_command`."""

from argparse import SUPPRESS, Action, ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from pathlib import Path
lazy from importlib.metadata import version


class _PrintVersionAction(Action):
    """Unlike argparse's `version` action, reads the package's metadata only when the option is given."""

    def __call__(self, parser: ArgumentParser, *_arguments: object, **_options: object) -> None:
        print(f"{parser.prog} {version('skill-referee')}")
        parser.exit()


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="referee", description="Tell a regression in an agent skill from nondeterminism.")
    parser.add_argument(
        "--version", action=_PrintVersionAction, nargs=0, default=SUPPRESS, help="show the version and exit"
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str, epilog: str = "") -> ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        return subparsers.add_parser(name, help=summary, description=description, epilog=epilog)

    serve = add_command("serve", "run the GitHub App")
    serve.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    serve.add_argument("--port", type=int, default=8000, help="default: %(default)s")

    _add_init_options(add_command("init", "write the workflow that runs Skill Referee as a GitHub Action"))
    _add_action_options(
        add_command(
            "action",
            "handle one event of a GitHub Actions workflow",
            epilog="Reads GITHUB_EVENT_NAME, GITHUB_EVENT_PATH, GITHUB_TOKEN and GITHUB_API_URL. "
            "Exit status: 0 handled, whatever the verdict; 2 could not run.",
        )
    )

    review = add_command(
        "review",
        "review the skill edits of a checkout",
        epilog="Exit status: 0 pass, 1 block, 2 could not run, 3 warn.",
    )
    _add_path_argument(review)
    _add_format_option(review, ("text", "markdown", "json"))
    _add_review_options(review)

    lint = add_command(
        "lint",
        "report what needs no replay, without a model or a key",
        epilog="Exit status: 0 pass, 1 block, 2 could not run, 3 warn.",
    )
    _add_path_argument(lint)
    _add_format_option(lint, ("text", "markdown", "json", "sarif"))
    _add_revision_options(lint)

    tasks = add_command("tasks", "list the skills and tasks found, and what was skipped")
    _add_path_argument(tasks)
    _add_format_option(tasks)

    calibrate = add_command("calibrate", "replay skills against themselves, to measure their noise")
    _add_path_argument(calibrate)
    _add_format_option(calibrate)
    _add_runs_option(calibrate, 8)
    _add_skill_option(calibrate)

    benchmark = add_command(
        "benchmark",
        "measure what each skill adds over no skill, and compare two models or harnesses",
        epilog="Exit status: 0 done, 1 the second configuration breaks a task, 2 could not finish, 3 it may break one.",
    )
    _add_path_argument(benchmark)
    _add_format_option(benchmark)
    _add_runs_option(benchmark, 4)
    _add_skill_option(benchmark)
    benchmark.add_argument("--against-model", dest="other_model", metavar="MODEL", help="compare with this model")
    benchmark.add_argument(
        "--against-harness",
        dest="other_harness",
        choices=("builtin", "claude-code", "codex", "command"),
        help="compare with this harness",
    )
    benchmark.add_argument("--html", type=Path, dest="html_path", metavar="FILE", help="also write a page with plots")
    benchmark.add_argument("--dry-run", action="store_true", help="show the estimated cost; call no model")

    certify = add_command(
        "certify",
        "check that judges and script graders agree with themselves",
        epilog="Exit status: 0 all certified, 1 a grader flips, 2 could not run, 3 one could not be checked.",
    )
    _add_path_argument(certify)
    _add_format_option(certify)
    _add_skill_option(certify)

    draft = add_command("draft", "have the model write evals/evals.json for skills that have no tasks")
    _add_path_argument(draft)
    _add_skill_option(draft)

    add_command("doctor", "check git, the database, the sandbox, the model and the registered App")
    return parser


def _add_init_options(parser: ArgumentParser) -> None:
    _add_path_argument(parser)
    parser.add_argument("--model", help="PROVIDER:NAME, or none for static checks only (default: REFEREE_MODEL)")
    parser.add_argument(
        "--uses",
        dest="action_reference",
        metavar="OWNER/NAME@REF",
        help="the Action's repository (default: the one that this command was installed from)",
    )
    parser.add_argument("--force", action="store_true", help="replace an existing workflow")


def _add_action_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--output-directory", type=Path, metavar="DIRECTORY", help="write the report page and the evidence archive here"
    )
    parser.add_argument(
        "--app-slug", metavar="SLUG", help="the App that GITHUB_TOKEN belongs to; other Apps' check runs are ignored"
    )


def _add_revision_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--base", dest="base_ref", metavar="REF", help="the branch to merge into (default: the default branch)"
    )
    parser.add_argument(
        "--head", dest="head_ref", metavar="REF", help="the commit to review (default: the working tree)"
    )


def _add_review_options(parser: ArgumentParser) -> None:
    _add_revision_options(parser)
    parser.add_argument("--html", type=Path, dest="html_path", metavar="FILE", help="also write the report page")
    parser.add_argument(
        "--description",
        type=Path,
        dest="description_path",
        metavar="FILE",
        help="the pull request's title and body, which declare intended changes beside its commit messages",
    )
    parser.add_argument("--dry-run", action="store_true", help="show the plan and its estimated cost; call no model")
    parser.add_argument("--again", action="store_true", dest="is_rerun", help="give held pairs more replays")
    parser.add_argument(
        "--ablate",
        action="store_true",
        dest="force_ablation",
        help="look for the hunk behind holds and improvements too",
    )


def _add_path_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "path",
        nargs="?",
        type=Path,
        default=Path(),
        metavar="PATH",
        help="a directory in a git checkout (default: the current directory)",
    )


def _add_format_option(parser: ArgumentParser, choices: Sequence[str] = ("text", "json")) -> None:
    parser.add_argument("--format", choices=choices, default="text", dest="output_format")


def _add_runs_option(parser: ArgumentParser, default: int) -> None:
    parser.add_argument(
        "--runs",
        type=_parse_run_count,
        default=default,
        dest="run_count",
        metavar="RUNS",
        help="replays of each task (default: %(default)s)",
    )


def _add_skill_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--skill",
        action="append",
        default=[],
        dest="skill_names",
        metavar="NAME",
        help="only this skill; may be repeated (default: all under PATH)",
    )


def _parse_run_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 2:
        raise ArgumentTypeError(f"expected an integer of at least 2, got {text!r}")
    return int(text)
