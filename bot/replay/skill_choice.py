"""Rules for trigger tasks, in which the agent chooses a skill from the catalog."""

from collections.abc import Collection

from bot.domain.tasks import AssertionType, Task

# An agent may explore before it loads a skill. One that has loaded none after this many steps is assumed never to.
MAX_TRIGGER_STEPS = 5


def is_choice_only_task(task: Task) -> bool:
    """Return whether `task` asserts nothing but the choice of skill."""
    choice_types = (AssertionType.SKILL_CHOSEN, AssertionType.FINISHED)
    return task.is_trigger and all(assertion.type in choice_types for assertion in task.assertions)


def is_skill_chosen(skill_names: str, chosen_skills: Collection[str]) -> bool:
    """Return whether `chosen_skills` contains one of `skill_names`, or any skill if `skill_names` is empty.

    `skill_names` has one name per line: a skill that the pull request renames has two.
    """
    if not skill_names:
        return bool(chosen_skills)
    return any(name in chosen_skills for name in skill_names.splitlines())


def list_expected_skills(task: Task) -> set[str]:
    """Return the value of each assertion of `task` that requires the choice of a named skill."""
    return {
        assertion.value
        for assertion in task.assertions
        if assertion.type is AssertionType.SKILL_CHOSEN and assertion.value and not assertion.negated
    }


def is_choice_final(task: Task, chosen_skills: Collection[str]) -> bool:
    """Return whether `task` ends with `chosen_skills`: at the first choice, or at the Nth if it expects N skills."""
    return is_choice_only_task(task) and len(chosen_skills) >= max(1, len(list_expected_skills(task)))
