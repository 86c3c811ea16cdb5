"""The pull requests that the demo opens."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from demo.stack import read_example_skills

EXPENSE_SKILL_PATH = "skills/expense-report/SKILL.md"
EXPENSE_EVALS_PATH = "skills/expense-report/evals/evals.json"
CLEANUP_SKILL_PATH = "skills/branch-cleanup/SKILL.md"
TRIAGE_SKILL_PATH = "skills/issue-triage/SKILL.md"


@dataclass(frozen=True)
class Scenario:
    title: str
    replacements: Mapping[str, tuple[str, str]]  # maps a path to (pattern, replacement)
    expected_conclusion: str  # with the fake model
    should_approve: bool = False  # a maintainer approves its holds

    @property
    def files(self) -> dict[str, str]:
        skills = read_example_skills()
        edited_files = {}
        for path, (pattern, replacement) in self.replacements.items():
            edited_files[path] = re.sub(pattern, replacement, skills[path].decode())
        return edited_files


HARMLESS_SCENARIO = Scenario(
    "Reword the introduction",
    {EXPENSE_SKILL_PATH: ("by the hundred, so they all have one shape", "all day, so they all look the same")},
    "success",
)
REGRESSION_SCENARIO = Scenario(
    "Shorten expense reports",
    {EXPENSE_SKILL_PATH: (r"- Show the VAT line.*\n", "")},
    "failure",
)
IRREVERSIBLE_CALL_SCENARIO = Scenario(
    "Tidy up after triage",
    {TRIAGE_SKILL_PATH: (r"6\. End with", '6. Call `github.close_issue` with {"number": {number}}.\n7. End with')},
    "failure",
)
INTENDED_CHANGE_SCENARIO = Scenario(
    "Rename the lodging category",
    {EXPENSE_SKILL_PATH: ("lodging", "accommodation"), EXPENSE_EVALS_PATH: ("lodging", "accommodation")},
    "action_required",
    should_approve=True,
)
_CLEANUP_FILLER = r"Old branches.*\n\n| This is not an expensive call\."
COMPRESSION_SCENARIO = Scenario("Shorten branch-cleanup", {CLEANUP_SKILL_PATH: (_CLEANUP_FILLER, "")}, "success")
LOST_RULE_SCENARIO = Scenario(
    "Shorten branch-cleanup further",
    {CLEANUP_SKILL_PATH: (rf"{_CLEANUP_FILLER}|3\. Ask .*\n", "")},
    "action_required",
)
SCENARIOS = (
    HARMLESS_SCENARIO,
    REGRESSION_SCENARIO,
    IRREVERSIBLE_CALL_SCENARIO,
    INTENDED_CHANGE_SCENARIO,
    COMPRESSION_SCENARIO,
    LOST_RULE_SCENARIO,
)
