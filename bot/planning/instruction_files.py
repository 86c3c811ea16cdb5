"""Which files of a skill are instructions for the agent, as opposed to auxiliary files such as its tests."""

import posixpath
import re
from collections.abc import Collection, Sequence

from bot.git.tree import iter_ancestors
from bot.skills.references import MODULE_SUFFIXES, is_binary_file
from bot.skills.version import SkillVersion, is_project_document
from bot.text.globs import matches_glob

# Each pattern is searched in "/" + the path relative to the skill directory.
_TEST_DIRECTORY = r"/(?:tests?|__tests__|__snapshots__|testdata)/"
_TEST_FILE = r"(?:/test_[^/]*\.(?:py|sh)|/conftest\.py|[._](?:test|spec)\.(?:py|go|sh|rb|[cm]?[jt]sx?)|\.bats)$"
_CI_FILE = r"/\.(?:github|circleci)/|/\.(?:gitlab-ci|pre-commit-config|travis)\.ya?ml$"
_LOCKFILE = r"(?:\.lockb?|[.-]lock\.(?:json|yaml)|/go\.sum|/npm-shrinkwrap\.json)$"
_VENDORED_DIRECTORY = r"/(?:_?vendor|vendored|third[_-]party|node_modules|\.venv|__pycache__)/"
_PACKAGING_FILE = r"/(?:CONTRIBUTING\.md|\.claude-plugin/[^/]+|agents/openai\.yaml|\.git\w+|\.DS_Store)$"
_IMAGE = r"\.(?:png|jpe?g|gif|webp|svg|ico)$"
_AUXILIARY_PATH = re.compile(
    "|".join((_TEST_DIRECTORY, _VENDORED_DIRECTORY, _TEST_FILE, _CI_FILE, _LOCKFILE, _PACKAGING_FILE, _IMAGE)),
    re.IGNORECASE,
)
_AUXILIARY_DIRECTORY = re.compile(f"{_TEST_DIRECTORY}|{_VENDORED_DIRECTORY}", re.IGNORECASE)
_LEGAL_FILENAME = re.compile(r"(?:LICEN[CS]E|COPYING|NOTICE)(?:\.md|\.txt)?")  # source files cite these in headers
_DIRECTORY_MENTION = re.compile(r"(?<![\w.-])([\w.-]++)/(?:([*{$<])|(?![\w-]))")
_NAME_TOKEN = re.compile(r"[\w.@+-]+")


def is_excluded_path(path: str, patterns: Sequence[str]) -> bool:
    """Return whether `path`, or a directory that contains it, matches one of the globs in `patterns`."""
    return any(matches_glob(ancestor, pattern) for pattern in patterns for ancestor in iter_ancestors(path) if ancestor)


def select_instruction_paths(version: SkillVersion, paths: Collection[str]) -> set[str]:
    """Return those of `paths` that are instructions of `version`, which need not contain them.

    An auxiliary file is an instruction only if another instruction file names or imports it.
    """
    if not any(_is_auxiliary_file(version, path) for path in paths):
        return set(paths)
    auxiliary_paths = {path for path in {*version.files, *paths} if _is_auxiliary_file(version, path)}
    source_paths = version.files.keys() - auxiliary_paths
    while source_paths:
        names = _collect_names(version, source_paths)
        named_paths = {path for path in auxiliary_paths if not names.isdisjoint(_list_names(version, path))}
        auxiliary_paths -= named_paths
        source_paths = named_paths & version.files.keys()
    return set(paths) - auxiliary_paths


def _get_relative_path(version: SkillVersion, path: str) -> str:
    return "/" + path.removeprefix(f"{version.directory}/")


def _is_auxiliary_file(version: SkillVersion, path: str) -> bool:
    return is_project_document(path) or bool(_AUXILIARY_PATH.search(_get_relative_path(version, path)))


def _collect_names(version: SkillVersion, source_paths: Collection[str]) -> set[str]:
    """Return the file names, module names and directories (`name/`, `name/*`) that occur in `source_paths`."""
    names: set[str] = set()
    for path in source_paths:
        file = version.files[path]
        if is_binary_file(file):
            continue
        text = version.manifest.body if file is version.manifest_file else file.text
        tokens = {token.rstrip(".") for token in _NAME_TOKEN.findall(text)}
        names |= tokens
        for directory_name, wildcard in _DIRECTORY_MENTION.findall(text):
            names.add(f"{directory_name}/*" if wildcard else f"{directory_name}/")
        if path.endswith((*MODULE_SUFFIXES, ".sh")):
            names.update(f"import {part}" for token in tokens for part in token.split("."))
    return names


def _list_names(version: SkillVersion, path: str) -> Sequence[str]:
    """Return the results of `_collect_names` that denote `path`."""
    filename = posixpath.basename(path)
    if _LEGAL_FILENAME.fullmatch(filename):
        return []
    stem, suffix = posixpath.splitext(filename)
    relative_path = _get_relative_path(version, path)
    names = [filename]
    if is_project_document(path):
        return [filename, stem, "readme"] if stem == "README" else [filename, stem]
    if suffix in MODULE_SUFFIXES and stem not in ("__init__", "index"):
        names.append(f"import {stem}")
    if directory_match := _AUXILIARY_DIRECTORY.search(relative_path):
        directory = directory_match[0].removeprefix("/")
        package_name = relative_path[directory_match.end() :].partition("/")[0]
        names += [directory, f"{directory}*", f"{package_name}/", f"import {package_name}"]
    names.append(f"{posixpath.basename(posixpath.dirname(path))}/*")
    return names
