"""Open six pull requests against the real App, with no account or key, and print each check run."""

import argparse
import os
import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console

from demo.github import CheckRun, FakeRepository
from demo.scenarios import SCENARIOS, Scenario
from demo.stack import AppStack, read_example_skills
from demo.terminal_output import print_check_run, print_comment, print_pull_request

MAX_WIDTH = 120
SEED = 0  # makes the noisy task fail in the first pull request; the result also depends on the agent's prompt
FAKE_MODEL_TIMEOUT_SECONDS = 120  # per check run
REAL_MODEL_TIMEOUT_SECONDS = 3600


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m demo", description=__doc__)
    parser.add_argument("--stay", action="store_true", help="keep running, so that the report pages can be opened")
    keep_running = parser.parse_args().stay
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, signal.default_int_handler)  # so that the servers are stopped too

    start_time = time.monotonic()
    model_name = os.environ.get("REFEREE_MODEL")
    console = Console(highlight=False, markup=False)
    console.width = min(console.width, MAX_WIDTH)
    console.print(f"Starting the App with a fake GitHub and {model_name or 'a fake model'}.")
    environment = build_model_environment() if model_name else {}
    with TemporaryDirectory() as directory, AppStack(Path(directory), environment, seed=SEED) as stack:
        repository = stack.github.create_repository("example/skills", read_example_skills())
        timeout = REAL_MODEL_TIMEOUT_SECONDS if model_name else FAKE_MODEL_TIMEOUT_SECONDS
        runner = ScenarioRunner(console, repository, timeout, with_links=keep_running)
        mismatches: list[str] = []
        try:
            for scenario in SCENARIOS:
                mismatches.extend(runner.run_scenario(scenario))
        except TimeoutError as error:
            print(stack.app.log, error, sep="\n", file=sys.stderr)
            return 1
        console.print(f"\nReviewed {len(SCENARIOS)} pull requests in {time.monotonic() - start_time:.0f} s.")
        if mismatches and not model_name:
            print(stack.app.log, *mismatches, sep="\n", file=sys.stderr)
            return 1
        if not model_name:
            console.print("To use a real model, export REFEREE_MODEL and its key.")
        if keep_running:
            with suppress(KeyboardInterrupt):
                console.print("The report pages stay up until you press Ctrl-C.")
                signal.pause()
        else:
            console.print("To open the report pages: make demo ARGS=--stay")
    return 0


def build_model_environment() -> dict[str, str]:
    """Return the user's environment without the variables that could point the demo at a real App or its data."""
    allowed_name = re.compile(r"(?!REFEREE_)|REFEREE_(.*MODEL|HARNESS|SANDBOX|CONCURRENCY|REVIEW_|DAILY_)")
    no_proxy = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy") or os.environ.get("NO_PROXY")]))
    return {name: value for name, value in os.environ.items() if allowed_name.match(name)} | {"no_proxy": no_proxy}


class ScenarioRunner:
    def __init__(self, console: Console, repository: FakeRepository, timeout: float, with_links: bool) -> None:
        self._console = console
        self._repository = repository
        self._timeout = timeout
        self._with_links = with_links

    def run_scenario(self, scenario: Scenario) -> Iterator[str]:
        """Open the pull request of `scenario`, approve it if it says so, and describe each unexpected conclusion."""
        pull_request = self._repository.open_pull_request(scenario.files, title=scenario.title)
        print_pull_request(self._console, pull_request, scenario)
        check_run = pull_request.wait_for_check(timeout=self._timeout)
        yield from self._print_and_verify_check(check_run, scenario.expected_conclusion)
        command = re.search(r"/referee approve \w+", check_run.summary)
        if scenario.should_approve and check_run.conclusion == "action_required" and command:
            print_comment(
                self._console, "maintainer", pull_request.add_issue_comment(command[0], actor="maintainer").body
            )
            yield from self._print_and_verify_check(pull_request.wait_for_check(after=check_run), "success")

    def _print_and_verify_check(self, check_run: CheckRun, expected_conclusion: str) -> Iterator[str]:
        print_check_run(self._console, check_run, self._with_links)
        if check_run.conclusion != expected_conclusion:
            yield f"Expected {expected_conclusion}, but got {check_run.conclusion}: {check_run.title}"


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
