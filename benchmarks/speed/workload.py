"""One skill, its tasks and an edit. A replay is one agent call and one judge call, so overhead matters most."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from random import Random

from benchmarks.generated_repositories import commit_files, generate_text, init_repository

TASK_COUNTS = (15, 150)
SKILL_PATH = "skills/receipt/SKILL.md"
EVALS_PATH = "skills/receipt/evals/evals.json"
TEXT_IN_EVERY_RESPONSE = "Total"

_FRONT_MATTER = "---\nname: receipt\ndescription: Writes a receipt.\n---\n"
_TOTAL_RULE = f'Say "{TEXT_IN_EVERY_RESPONSE} for {{prompt}}".\n'
_VAT_RULE = 'If the request mentions "lunch", say "VAT included".\n'
_NOISY_RULE = 'If the request mentions "train", say "Book early" 70% of the time.\n'


@dataclass(frozen=True)
class Workload:
    """By default every task passes. With `is_breaking`, a fifth of the tasks are noisy and the edit breaks another."""

    task_count: int
    is_breaking: bool = False

    def __str__(self) -> str:
        return f"{self.task_count} tasks, {'noisy, one broken' if self.is_breaking else 'all pass'}"

    @property
    def parent_body(self) -> str:
        """8 KB, which is typical of public repositories."""
        return f"{_TOTAL_RULE}{_VAT_RULE}{_NOISY_RULE}\n{generate_text(Random(0), 1200)}\n"

    @property
    def head_body(self) -> str:
        """The edit is at the start, so the two sides share no cached prefix."""
        if self.is_breaking:
            return self.parent_body.replace(_VAT_RULE, "")
        return f"Be brief.\n{self.parent_body}"

    @property
    def statement_by_prompt(self) -> dict[str, str]:
        """The statement that the judge grades for each task."""
        statements = {"lunch 0": 'Says "VAT included"'}
        for index in range(1, self.task_count):
            if self.is_breaking and index % 5 == 0:
                statements[f"train {index}"] = 'Says "Book early"'
            else:
                statements[f"taxi {index}"] = f'Says "{TEXT_IN_EVERY_RESPONSE}"'
        return statements

    @property
    def base_files(self) -> dict[str, str]:
        cases = []
        for index, (prompt, statement) in enumerate(self.statement_by_prompt.items()):
            assertions = [statement, {"type": "contains", "value": TEXT_IN_EVERY_RESPONSE}]
            cases.append({"id": index, "prompt": prompt, "assertions": assertions})
        return {SKILL_PATH: _FRONT_MATTER + self.parent_body, EVALS_PATH: json.dumps({"evals": cases})}

    @property
    def edit(self) -> dict[str, str]:
        return {SKILL_PATH: _FRONT_MATTER + self.head_body}

    def create_checkout(self, directory: Path, extra_files: Mapping[str, str] = frozendict()) -> Path:
        """Create a repository in `directory`, with `extra_files` on main and the branch `edit` checked out."""
        git = init_repository(directory)
        commit_files(git, "main", {**self.base_files, **extra_files})
        commit_files(git, "edit", self.edit)
        git.run_command("checkout", "--quiet", "--force", "edit")
        return directory
