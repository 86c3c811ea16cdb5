"""Generated git repositories with any number of skills and source files."""

import json
import subprocess
from collections.abc import Mapping
from pathlib import Path
from random import Random

from bot.git.command import Git

_WORDS = [f"{Random(seed).getrandbits(24):x}" for seed in range(3_000)]


def generate_text(rng: Random, word_count: int) -> str:
    return " ".join(rng.choices(_WORDS, k=word_count))


def generate_repository_files(skill_count: int, source_file_count: int) -> dict[str, str]:
    """Return the text of each file by its path. The skills are named s0, s1 and so on."""
    files = {}
    for index in range(skill_count):
        files.update(_generate_skill_files(f"s{index}"))
    for index in range(source_file_count):
        files[f"src/p{index // 1000}/m{index // 20}/f{index}.py"] = str(index)
    return files


def init_repository(directory: Path) -> Git:
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", directory], check=True)
    return Git(directory)


def commit_files(git: Git, branch: str, files: Mapping[str, str]) -> str:
    """Commit `files` to `branch` and return the commit's SHA. A `branch` other than main starts from main."""
    commands = [f"commit refs/heads/{branch}\ncommitter author <author@example.com> 0 +0000\ndata 0\n"]
    if branch != "main":
        commands.append("from refs/heads/main^0\n")
    for path, text in files.items():
        commands.append(f"M 644 inline {path}\ndata {len(text)}\n{text}\n")
    git.run_command("fast-import", "--quiet", stdin="".join(commands))
    return git.read_output("rev-parse", branch)


def _generate_skill_files(name: str) -> dict[str, str]:
    """Return a 9 KB skill with a reference file and 4 cases of 4 checks, which is typical of public repositories."""
    rng = Random(name)
    cases = []
    for case_id in range(4):
        prompt = generate_text(rng, 30)
        assertions = [generate_text(rng, 10) for _ in range(4)]
        cases.append({"id": case_id, "prompt": prompt, "assertions": assertions})
    body = "\n".join(generate_text(rng, 13) for _ in range(100))
    front_matter = f"---\nname: {name}\ndescription: Use {generate_text(rng, 30)}\n---\n"
    return {
        f"skills/{name}/SKILL.md": f"{front_matter}{body}\nreferences/a.md\n",
        f"skills/{name}/references/a.md": generate_text(rng, 600),
        f"skills/{name}/evals/evals.json": json.dumps({"evals": cases}, indent=2),
    }
