"""What the path of a file says about whether it contains eval cases."""

import re
from posixpath import basename, dirname, join

from bot.git.tree import Tree

EVAL_DIRECTORY_NAMES = frozenset({"evals", "eval", "evaluations", "evaluation", ".evals"})
TEST_DIRECTORY_NAMES = EVAL_DIRECTORY_NAMES | {"tests", "test", "testing"}
# Each of these makes its directory one case. An earlier name takes precedence.
CASE_FILE_NAMES = ("case.yaml", "case.yml", "prompt.md", "criteria.json")
GRADING_ENTRY_NAMES = ("graders", "grading.json", "eval_metadata.json", "benchmark.json")
DATA_SUFFIXES = (".json", ".yaml", ".yml", ".jsonl", ".csv", ".tsv", ".toml")

# These hold inputs and the results of past runs, so a file in them is never a definition.
DATA_DIRECTORY_NAMES = frozenset(
    "files fixtures fixture assets inputs resources testdata results outputs runs mocks graders node_modules".split()
)
_UNAMBIGUOUS_SUITE_NAME = re.compile(
    r"(?:(?:.+\.)?evals?|trigger[-_](?:evals?|eval[-_]set|cases|tests|queries)|promptfooconfig(?:\..+)?)\.(?:json|ya?ml)",
    re.IGNORECASE,
)
_PROBABLE_SUITE_NAME = re.compile(
    r"(?:.+[._-])?(?:evals?|trigger[-_](?:cases|tests|queries)|eval[-_](?:set|queries))\.(?:json|ya?ml)"
)
_SUITE_KEYWORD = re.compile(r"eval|trigger|case|scenario|quer(?:y|ies)|test|prompt|golden")
_RUN_RECORD_WORD = re.compile(
    r"(?:^|[/._-])(?:results?|snapshots?|transcripts?|baselines?|iteration-[0-9]+|schema|template)(?:[/._-]|$)"
)


def is_unambiguous_definition(path: str) -> bool:
    """Return whether the file name of `path` is sufficient to identify it as a definition."""
    file_name = basename(path)
    return file_name in CASE_FILE_NAMES or bool(_UNAMBIGUOUS_SUITE_NAME.fullmatch(file_name))


def has_suite_name(path: str) -> bool:
    """Return whether `path` is named like a file of cases."""
    directory, _, file_name = path.rpartition("/")
    if _UNAMBIGUOUS_SUITE_NAME.fullmatch(file_name) or _PROBABLE_SUITE_NAME.fullmatch(file_name):
        return True
    is_document = file_name.endswith((".json", ".yaml", ".yml")) and file_name not in GRADING_ENTRY_NAMES
    return is_document and basename(directory) in EVAL_DIRECTORY_NAMES and has_suite_keyword(file_name)


def has_suite_keyword(path: str) -> bool:
    return bool(_SUITE_KEYWORD.search(path.lower()))


def is_case_definition(tree: Tree, path: str) -> bool:
    """Return whether `path`, which has one of CASE_FILE_NAMES, is the file that defines its directory's case."""
    directory, _, file_name = path.rpartition("/")
    for preferred_name in CASE_FILE_NAMES[: CASE_FILE_NAMES.index(file_name)]:
        if tree.has_file(join(directory, preferred_name)):
            return False
    if file_name == "prompt.md":
        return bool(tree.list_entries(join(directory, "graders"))) or basename(dirname(directory)) == "evals"
    return file_name != "criteria.json" or tree.has_file(join(directory, "task.md"))


def is_run_record(relative_path: str) -> bool:
    """Return whether `relative_path` is named like a record of a past run or a template, which repeat the cases."""
    return bool(_RUN_RECORD_WORD.search(relative_path))


def strip_extensions(file_name: str) -> str:
    return file_name.partition(".")[0]
