"""A skill at one commit: exactly the files that are visible to the agent."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from bot.domain.digest import compute_digest, declare_digest_keys
from bot.domain.errors import UnreadableError
from bot.domain.files import File
from bot.domain.skills import Plugin, Skill, SkillSet
from bot.domain.tasks import CoverageGap
from bot.git.tree import is_in_directory, is_secret_file
from bot.skills.index import SkillIndex
from bot.skills.manifest import MANIFEST_FILENAME, Manifest, get_manifest_path, read_manifest
from bot.skills.plugins import find_plugin
from bot.skills.references import (
    MODULE_SUFFIXES,
    can_contain_references,
    extract_path_references,
    is_source_path,
    resolve_reference,
    resolve_shared_reference,
)

MAX_SKILL_FILES = 5_000
MAX_SKILL_BYTES = 100 * 2**20

EMPTY_SKILL_SET = SkillSet(compute_digest(None))

_PROJECT_DOCUMENT_NAME = re.compile(
    r"(?:readme|licen[cs]e|copying|notice|changelog)(?:[._-](?:mit|apache|[a-z]{2}(?:[_-][a-z]{2,4})?))?"
    r"(?:\.md|\.txt|\.rst)?",
    re.IGNORECASE,
)


class SkillTooLargeError(UnreadableError):
    """The skill exceeds MAX_SKILL_FILES or MAX_SKILL_BYTES. Agents may still be able to load it."""


@declare_digest_keys("path", "message", blob="blob_id")
@dataclass(frozen=True)
class SkippedFile:
    """A file of the skill that replays do not receive, because it is unreadable or is an eval file."""

    path: str
    message: str
    blob_id: str | None


@dataclass(frozen=True)
class SkillVersion:
    directory: str
    manifest: Manifest
    files: Mapping[str, File]  # by repository path
    skipped_files: tuple[SkippedFile, ...] = ()
    plugin: Plugin | None = None

    @property
    def manifest_file(self) -> File:
        return self.files[get_manifest_path(self.directory)]

    @cached_property
    def skill(self) -> Skill:
        files = tuple(self.files[path] for path in sorted(self.files))
        return Skill(
            self.manifest.name, self.directory, self.manifest.description, self.manifest.body, files, self.plugin
        )

    @cached_property
    def skill_set(self) -> SkillSet:
        return SkillSet(compute_digest(self.skill), loaded=self.skill)

    @property
    def coverage_gap(self) -> CoverageGap:
        return CoverageGap(self.manifest.name, self.manifest.description, self.manifest.body)

    @cached_property
    def behavior_digest(self) -> str:
        file_digests = {path: compute_behavior_digest(file) for path, file in self.files.items()}
        return compute_digest(self.directory, file_digests)

    def translate_path(self, path: str, target: SkillVersion) -> str:
        """Return the path in `target` that corresponds to `path`. It differs only if the skill directory moved."""
        if self.directory == target.directory or not is_in_directory(path, self.directory):
            return path
        return posixpath.join(target.directory, path.removeprefix(f"{self.directory}/"))

    def translate_files(self, target: SkillVersion) -> dict[str, File]:
        """Return this version's files, keyed by their corresponding path in `target`."""
        return {self.translate_path(path, target): file for path, file in self.files.items()}

    def mentions_file(self, path: str, name: str | None = None) -> bool:
        """Return whether `name` occurs as a whole word in the body or in a file other than `path`.

        `name` defaults to the file name of `path`, without the suffix if it is an importable module.
        """
        if not name:
            stem, suffix = posixpath.splitext(posixpath.basename(path))
            name = stem if suffix in MODULE_SUFFIXES else stem + suffix
        encoded_name = name.encode()
        whole_word = re.compile(rb"(?<![\w-])%s(?![\w-])" % re.escape(encoded_name))

        manifest_file = self.manifest_file
        contents = [self.manifest.body.encode()]
        contents += [file.content for file in self.files.values() if file.path != path and file is not manifest_file]
        return any(encoded_name in content and whole_word.search(content) for content in contents)


def compute_behavior_digest(file: File) -> str:
    """Digest the parts of `file` that can affect an agent. A manifest's INERT_FIELDS are excluded."""
    if posixpath.basename(file.path) == MANIFEST_FILENAME:
        with suppress(UnreadableError):
            manifest = read_manifest(file)
            fields = repr(sorted(manifest.fields.items()))
            fatal_codes = [violation.code for violation in manifest.fatal_violations]
            return compute_digest(manifest.name, manifest.description, manifest.body, fields, fatal_codes)
    return compute_digest(file.content, file.executable)


def build_catalog(versions: Iterable[SkillVersion]) -> SkillSet:
    """Return the skill set of a trigger task: the manifests of those `versions` that a model may invoke."""
    skills = [
        replace(version.skill, files=(version.manifest_file,)) for version in versions if version.manifest.listing
    ]
    skills.sort(key=lambda skill: (skill.name, skill.path))
    return SkillSet(compute_digest("catalogue", skills), catalog=tuple(skills))


def is_project_document(path: str) -> bool:
    """Return whether `path` is a README, license, notice or changelog."""
    return bool(_PROJECT_DOCUMENT_NAME.fullmatch(posixpath.basename(path)))


def load_manifest_only(index: SkillIndex, directory: str) -> SkillVersion:
    """Load only the SKILL.md in `directory`, which is sufficient for a catalog."""
    file = index.tree.read_file(get_manifest_path(directory))
    if not index.exclude_eval_files(directory, [file.path]):
        raise UnreadableError(file.path, "is a symlink to an eval file, which the agent never sees")
    return SkillVersion(directory, read_manifest(file), {file.path: file}, plugin=find_plugin(index.tree, directory))


def load_version(index: SkillIndex, directory: str) -> SkillVersion:
    """Load the skill in `directory` and the files that it transitively references.

    A top-level project document, such as a README, is loaded only if the skill mentions it.
    """
    visible_paths = index.list_visible_paths(directory)
    documents = {path for path in visible_paths if posixpath.dirname(path) == directory and is_project_document(path)}
    version = load_manifest_only(index, directory)
    version = _add_files(index, version, [path for path in visible_paths if path not in documents])

    # A file that is hidden only because of a symlink to or from an eval file counts as referenced.
    referenced_paths = {path for path in index.list_owned_paths(directory) if not index.evals.is_eval_file(path)}
    referenced_paths.difference_update(visible_paths)
    followed_paths: set[str] = set()
    while True:
        source_paths = {path for path in version.files if _should_follow(index, directory, path, referenced_paths)}
        source_paths -= followed_paths
        if not source_paths:
            break
        followed_paths |= source_paths
        targets = {path for path in documents if _mentions_document(version, path)}
        for source_path in source_paths:
            targets.update(_iter_reference_targets(index, version, source_path))
        referenced_paths |= targets
        version = _add_files(index, version, _list_loadable_files(index, directory, targets))

    eval_files = _iter_skipped_eval_files(index, sorted(referenced_paths - version.files.keys()))
    return replace(version, skipped_files=(*version.skipped_files, *eval_files))


def _mentions_document(version: SkillVersion, path: str) -> bool:
    name = posixpath.basename(path).split(".")[0]
    return version.mentions_file(path, name) or (name == "README" and version.mentions_file(path, "readme"))


def _should_follow(index: SkillIndex, directory: str, path: str, referenced_paths: set[str]) -> bool:
    """Return whether the references in `path` are resolved for the skill in `directory`.

    Those in another skill's file are not: one reference would transitively include every linked skill.
    """
    if index.find_owner(path) == directory:
        return can_contain_references(path) and (bool(directory) or not is_source_path(path))
    return path in referenced_paths and index.is_followed_shared_file(path)


def _iter_reference_targets(index: SkillIndex, version: SkillVersion, source_path: str) -> Iterator[str]:
    is_owned = index.find_owner(source_path) == version.directory
    is_manifest = source_path == version.manifest_file.path
    text = version.manifest.body if is_manifest else version.files[source_path].text
    include_bare_names = not is_owned or not version.directory
    for reference in extract_path_references(source_path, text, include_bare_names=include_bare_names):
        if is_owned:
            target = resolve_reference(index.tree, version.directory, source_path, reference)
        else:
            target = resolve_shared_reference(index.tree, source_path, reference)
        if target:
            yield target


def _list_loadable_files(index: SkillIndex, directory: str, targets: Iterable[str]) -> Sequence[str]:
    """Return the sorted files that `targets` denote, excluding secret files and eval files."""
    paths = {path for target in targets for path in _expand_target(index, target) if not is_secret_file(path)}
    return index.exclude_eval_files(directory, sorted(paths))


def _expand_target(index: SkillIndex, target: str) -> Sequence[str]:
    """Return the file `target`, or the files in the directory `target` unless it contains a skill."""
    if index.tree.has_file(target):
        return [target]
    paths = index.tree.list_files(target)
    if any(posixpath.dirname(path) in index.name_by_directory for path in paths):
        return []
    return paths


def _iter_skipped_eval_files(index: SkillIndex, referenced_paths: Sequence[str]) -> Iterator[SkippedFile]:
    """Yield the eval files among `referenced_paths`. An installed agent would read them, but a replay cannot."""
    for path in filter(index.tree.has_file, referenced_paths):
        if index.evals.is_eval_file(index.tree.resolve_path(path) or path) and not index.evals.is_definition_part(path):
            message = f"{path} is among the eval files, which never reach the agent"
            yield SkippedFile(path, message, index.tree.get_blob_id(path))


def _add_files(index: SkillIndex, version: SkillVersion, paths: Sequence[str]) -> SkillVersion:
    """Return `version` with `paths` loaded. Raise SkillTooLargeError if it then exceeds a limit."""
    manifest_path = version.manifest_file.path
    known_paths = {*version.files, *(skipped_file.path for skipped_file in version.skipped_files)}
    new_paths = [path for path in paths if path not in known_paths]
    if len(known_paths) + len(new_paths) > MAX_SKILL_FILES:
        raise SkillTooLargeError(manifest_path, f"the skill has more than the limit of {MAX_SKILL_FILES:,} files")

    index.tree.prefetch_files(new_paths)
    files = dict(version.files)
    skipped_files = list(version.skipped_files)
    for path in new_paths:
        try:
            files[path] = index.tree.read_file(path)
        except UnreadableError as error:
            skipped_files.append(SkippedFile(path, str(error), index.tree.get_blob_id(path)))
    if sum(len(file.content) for file in files.values()) > MAX_SKILL_BYTES:
        raise SkillTooLargeError(manifest_path, f"the skill is larger than the limit of {MAX_SKILL_BYTES >> 20} MB")
    return replace(version, files=files, skipped_files=tuple(skipped_files))
