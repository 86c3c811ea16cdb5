"""Builds small repositories on disk and loads their evals."""

import json
import tempfile
from pathlib import Path
from posixpath import basename, dirname

from bot.evals import EvalCatalog
from bot.git.tree import read_directory_tree
from bot.grading.assertions import grade_typed_assertion

SKILL_DIRECTORY = "skills/triage"
EVALS_PATH = f"{SKILL_DIRECTORY}/evals/evals.json"


def create_catalog(parent_directory, files, skill_directories=(SKILL_DIRECTORY,)):
    """Write a repository under `parent_directory` and return its EvalCatalog.

    Each value of `files` is a string, bytes, a JSON value, or a Path for the target of a symlink.
    """
    root = Path(tempfile.mkdtemp(dir=parent_directory))
    manifests = {f"{directory}/SKILL.md".lstrip("/"): "# Skill" for directory in skill_directories}
    for path, content in (manifests | files).items():
        _write_file(root / path, content)
    tree = read_directory_tree(root)
    directories = [dirname(path) for path in tree.paths if basename(path) == "SKILL.md"]
    return EvalCatalog(tree, {directory: basename(directory) or "root" for directory in directories})


def load_suite(parent_directory, files):
    return create_catalog(parent_directory, files).load_suite(SKILL_DIRECTORY, "triage")


def load_task(parent_directory, extra_files=None, **case_fields):
    """Return the first task of an evals.json with one case, which has `case_fields`."""
    case = {"id": "one", "prompt": "Triage issue 12.", "expected_output": "A label.", **case_fields}
    return load_suite(parent_directory, {EVALS_PATH: {"evals": [case]}, **(extra_files or {})}).tasks[0]


def load_eval_tasks(parent_directory, files):
    """Return the tasks in `files`, whose paths are relative to the skill's `evals/`."""
    return load_suite(parent_directory, {f"{SKILL_DIRECTORY}/evals/{path}": files[path] for path in files}).tasks


async def grade_task(task, transcript):
    return [(await grade_typed_assertion(assertion, task, transcript)).passed for assertion in task.assertions]


def get_labels(task):
    return [assertion.label for assertion in task.assertions]


def get_input_texts(task):
    return {file.path: file.text for file in task.files}


def _write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        path.symlink_to(content)
    elif isinstance(content, bytes):
        path.write_bytes(content)
    elif isinstance(content, str):
        path.write_bytes(content.encode())
    else:
        path.write_text(json.dumps(content, indent=2))
