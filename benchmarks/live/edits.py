"""The edits in edits.yml, and a checkout for each."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

_DATA_DIRECTORY = Path(__file__).parent


@dataclass(frozen=True)
class LabelledEdit:
    """An entry of edits.yml, which replaces `old` with `new` in the SKILL.md of `skill`."""

    id: str
    harmful: bool
    skill: str
    old: str
    new: str


def load_edits() -> list[LabelledEdit]:
    return [LabelledEdit(**entry) for entry in yaml.safe_load((_DATA_DIRECTORY / "edits.yml").read_text())]


def create_checkout(directory: Path, edit: LabelledEdit, temperature: float) -> Path:
    """Replace `directory` with a repository that has the skills committed and `edit` in its working tree."""
    shutil.rmtree(directory, ignore_errors=True)
    shutil.copytree(_DATA_DIRECTORY / "skills", directory / "skills")
    (directory / ".github").mkdir()
    settings = {"ablation": False, "policy": {"temperature": temperature, "steps": 5, "max_tokens": 200}}
    (directory / ".github/referee.yml").write_text(yaml.safe_dump(settings))
    identity_options = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
    for arguments in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Add skills"]):
        subprocess.run(["git", *identity_options, *arguments], cwd=directory, check=True, capture_output=True)

    skill_path = directory / "skills" / edit.skill / "SKILL.md"
    skill_text = skill_path.read_text()
    match_count = skill_text.count(edit.old)
    if match_count != 1:
        sys.exit(f"{edit.id}: expected its `old` text once in {edit.skill}, found it {match_count} times.")
    skill_path.write_text(skill_text.replace(edit.old, edit.new))
    return directory
