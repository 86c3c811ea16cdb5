"""Selection of the skills that `benchmark`, `calibrate`, `certify` and `draft` operate on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bot.domain.errors import RefereeError
from bot.planning.local_inventory import Inventory, load_inventory


def select_skills(path: Path, skill_names: Sequence[str]) -> Inventory:
    """Return the inventory of `path`, restricted to `skill_names` unless that is empty.

    Raises RefereeError if a name is unknown, `path` has no skill, or a selected skill's evals cannot be parsed.
    """
    inventory = load_inventory(path)
    known_names = {skill.name for skill in inventory.skills}
    for name in skill_names:
        if name not in known_names:
            raise RefereeError(f"There is no skill {name} in {path.absolute()}. `referee tasks` lists the skills.")
    skills = tuple(skill for skill in inventory.skills if not skill_names or skill.name in skill_names)
    if not skills:
        raise RefereeError(f"There is no SKILL.md in {path.absolute()}.")
    for skill in skills:
        if skill.evals_error:
            raise RefereeError(skill.evals_error)
    return replace(inventory, skills=skills)
