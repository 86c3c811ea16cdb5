"""A small skill that the fake model follows exactly, and file changes that edit it."""

SKILL_PATH = "skills/greeting/SKILL.md"
EVALS_PATH = "skills/greeting/evals/evals.json"
SKILL_TEXT = """\
---
name: greeting
description: Greet a visitor.
---

Be brief.

- Start with "Hello".

Visitors come from far away.

- End with "Goodbye".
"""
EXPECTED_WORD_BY_TASK_ID = {"open": "Hello", "close": "Goodbye", "again": "Hello"}


def build_evals_file(expected_word_by_task_id):
    cases = [
        {"id": task_id, "prompt": f"Greet visitor {task_id}.", "assertions": [{"type": "contains", "value": word}]}
        for task_id, word in expected_word_by_task_id.items()
    ]
    return {EVALS_PATH: {"evals": cases}}


def remove_tasks(*task_ids):
    """Return a change that removes `task_ids`. Each removal is a hold that needs no replay."""
    remaining = {task_id: word for task_id, word in EXPECTED_WORD_BY_TASK_ID.items() if task_id not in task_ids}
    return build_evals_file(remaining)


def reword_skill(synonym="short"):
    """Return a change that replaces "brief" with `synonym` and does not affect behaviour."""
    return {SKILL_PATH: SKILL_TEXT.replace("brief", synonym)}


def change_skill_and_check(closing_word="Farewell"):
    """Return a change that sets `closing_word` in both the skill and its check. It is held after replays."""
    evals_file = build_evals_file(EXPECTED_WORD_BY_TASK_ID | {"close": closing_word})
    return {SKILL_PATH: SKILL_TEXT.replace("Goodbye", closing_word), **evals_file}


BASE_FILES = {SKILL_PATH: SKILL_TEXT, **build_evals_file(EXPECTED_WORD_BY_TASK_ID), "README.md": "Skills\n"}
REGRESSION_CHANGE = {SKILL_PATH: SKILL_TEXT.replace("brief", "short").replace('- End with "Goodbye".\n', "")}
REGRESSION_DECLARATION = "The skill no longer says Goodbye."  # Without it, the lost rule is held as well.
README_CHANGE = {"README.md": "Our skills\n"}

# A rule that no task checks, and a change that removes it. Only a probe detects that.
_UNCHECKED_RULE = '\nIf the request mentions "lunch", say "Enjoy".\n'
UNCHECKED_RULE_FILES = BASE_FILES | {SKILL_PATH: SKILL_TEXT + _UNCHECKED_RULE}
UNCHECKED_RULE_REMOVAL = {SKILL_PATH: SKILL_TEXT}
RULE_REMOVAL_DECLARATION = "The skill no longer says Enjoy."
