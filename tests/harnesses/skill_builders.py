from dataclasses import replace

from bot.domain.files import File
from bot.domain.skills import SkillSet
from tests.support.replay_fixture import build_skill


def build_skill_with_front_matter(body, name="notes", description="Takes notes.", files=None, front_matter=""):
    """Return a skill whose SKILL.md has front matter, which an external agent parses itself."""
    skill = build_skill(body, name, description, files)
    manifest, *other_files = skill.files
    text = f"---\nname: {name}\ndescription: {description}\n{front_matter}---\n{body}\n"
    return replace(skill, files=(File(manifest.path, text.encode()), *other_files))


def build_loaded_skill_set(body, **options):
    return SkillSet("digest", build_skill_with_front_matter(body, **options))
