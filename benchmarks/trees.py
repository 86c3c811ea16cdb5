"""Measure how fetching (over file://) and planning scale with repository size: `python -m benchmarks.trees`."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.generated_repositories import commit_files, generate_repository_files, init_repository
from bot.domain.policy import Policy
from bot.git.revisions import fetch_revisions
from bot.planning.changeset import read_changeset
from bot.planning.local_inventory import load_inventory
from bot.planning.planner import build_plan

POLICY = Policy("default", "builtin", "model", 20, 300)
# The skill count and the source file count of each repository.
REPOSITORY_SIZES = {"20 skills": (20, 0), "2,000 skills": (2_000, 0), "200 skills, 100,000 files": (200, 100_000)}
EDITED_SKILL_PATH = "skills/s0/SKILL.md"


def measure_repository(directory: Path, skill_count: int, source_file_count: int) -> None:
    origin_directory = directory / "origin"
    git = init_repository(origin_directory)
    git.run_command("config", "uploadpack.allowFilter", "true")
    base_files = generate_repository_files(skill_count, source_file_count)
    commit_files(git, "main", base_files)

    skill_text = base_files[EDITED_SKILL_PATH]
    edit_by_label = {
        "cold, one skill": {EDITED_SKILL_PATH: skill_text + "One.\n"},
        "warm, no skill": {"src/new.py": ""},
        "warm, one skill": {EDITED_SKILL_PATH: skill_text + "Two.\n"},
        "warm, one description": {EDITED_SKILL_PATH: skill_text.replace("Use", "Always use")},
    }
    for index, (label, edit) in enumerate(edit_by_label.items()):
        head_sha = commit_files(git, f"edit-{index}", edit)
        start_time = time.perf_counter()
        pair_count = _count_planned_pairs(directory / "cache", origin_directory, head_sha)
        _print_elapsed_time(label, start_time, f"{pair_count} pairs")

    if not source_file_count:
        git.run_command("checkout", "--quiet", "--force", "main")
        start_time = time.perf_counter()
        task_count = sum(len(skill.tasks) for skill in load_inventory(origin_directory).skills)
        _print_elapsed_time("inventory", start_time, f"{task_count} tasks")


def _count_planned_pairs(cache_directory: Path, origin_directory: Path, head_sha: str) -> int:
    revisions = fetch_revisions(cache_directory, origin_directory.as_uri(), "token", "main", head_sha)
    return len(build_plan(read_changeset(revisions), POLICY, {}).pairs)


def _print_elapsed_time(label: str, start_time: float, details: str) -> None:
    print(f"  {label:<28}{time.perf_counter() - start_time:6.2f} s  {details}", flush=True)


def main() -> None:
    for title, (skill_count, source_file_count) in REPOSITORY_SIZES.items():
        print(title)
        with TemporaryDirectory() as directory:
            measure_repository(Path(directory), skill_count, source_file_count)


if __name__ == "__main__":
    main()
