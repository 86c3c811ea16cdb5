"""Selects the components that a change can affect, and subtracts the parent's violations from the head's."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from bot.domain.digest import compute_digest
from bot.domain.errors import UnreadableError
from bot.domain.outcomes import Reason
from bot.git.tree import is_in_directory, iter_ancestors
from bot.lint.automatic_code import check_removed_hooks
from bot.lint.components import Component, ComponentKind
from bot.lint.hidden_content import check_hidden_content
from bot.lint.inspection import Inspection, TreeInspector, select_changed_scripts
from bot.lint.linters import Linters
from bot.lint.mentions import parse_markdown
from bot.lint.plugin_manifests import check_dropped_skills, check_manifest, list_provided_skills
from bot.lint.plugins import PluginManifest
from bot.lint.violations import Severity, Violation
from bot.skills.index import SkillIndex
from bot.skills.version import load_version


@dataclass(frozen=True)
class ChangedSkill:
    label: str
    parent_directory: str | None  # None if the skill is new
    head_directory: str


@dataclass(frozen=True)
class ComparedViolation:
    owner: str  # the label of the component, or the path of the manifest
    violation: Violation
    is_inherited: bool
    component: Component | None = None
    skill_digest: str = ""  # of the head's skill, if this violation is new and prevents its replays

    @property
    def blocks_skill(self) -> bool:
        is_in_skill = self.component is not None and self.component.kind is ComponentKind.SKILL
        return is_in_skill and self.violation.severity is Severity.BLOCK


def compare_trees(
    parent_index: SkillIndex, head_index: SkillIndex, skills: Sequence[ChangedSkill], changed_paths: Sequence[str]
) -> Iterator[ComparedViolation]:
    """Yield the head's violations in `skills`, and in the plugins and commands that `changed_paths` may affect."""
    linters, get_outline = Linters(), cache(parse_markdown)
    parent = TreeInspector(parent_index, linters, get_outline)
    head = TreeInspector(head_index, linters, get_outline)
    changed_directories = {ancestor for path in changed_paths for ancestor in iter_ancestors(posixpath.dirname(path))}

    pairs = [
        *_iter_skill_pairs(parent, head, skills),
        *_iter_command_pairs(parent, head, changed_paths, changed_directories),
        *_iter_plugin_pairs(parent, head, changed_paths, changed_directories),
    ]
    scripts = [script for old, new in pairs for script in select_changed_scripts(new, old).values()]
    linters.lint_sources(script.source for script in scripts if script.source)
    for old, new in pairs:
        violations = head.check_component(new, old, is_head=True)
        check_parent = partial(parent.check_component, old, new, is_head=False) if old else list
        for compared in _subtract_violations(new.component.label, violations, check_parent, new.component):
            if compared.blocks_skill and not compared.is_inherited:
                yield replace(compared, skill_digest=_compute_skill_digest(head_index, new.component))
            else:
                yield compared
        for violation in check_removed_hooks(new.component, old.automatic_code if old else (), new.automatic_code):
            yield ComparedViolation(new.component.label, violation, is_inherited=False, component=new.component)

    moved_directories = {skill.parent_directory: skill.head_directory for skill in skills}
    parent_manifests = {manifest.document.file.path: manifest for manifest in parent.plugins.manifests}
    for manifest in head.plugins.manifests:
        if manifest.root in changed_directories:
            old_manifest = parent_manifests.get(manifest.document.file.path)
            yield from _compare_manifests(parent, head, old_manifest, manifest, moved_directories)


def _compute_skill_digest(index: SkillIndex, skill: Component) -> str:
    """Digest what a replay of `skill` would load, shared files included, or its own files if it is unreadable."""
    try:
        return load_version(index, skill.directory).behavior_digest
    except UnreadableError:
        return compute_digest(index.tree.get_blob_id(skill.entry_path), skill.files)


def _subtract_violations(
    owner: str,
    head_violations: Iterable[Violation],
    check_parent: Callable[[], Iterable[Violation]],
    component: Component | None = None,
) -> Iterator[ComparedViolation]:
    """Mark the `head_violations` that are no worse than the parent's. `check_parent` runs only if there is one."""
    violation_by_fingerprint = _select_most_severe(head_violations)
    if not violation_by_fingerprint:
        return
    parent_violations = _select_most_severe(check_parent())
    for fingerprint, violation in violation_by_fingerprint.items():
        parent_violation = parent_violations.get(fingerprint)
        is_inherited = parent_violation is not None and parent_violation.severity >= violation.severity
        yield ComparedViolation(owner, violation, is_inherited, component)


def _select_most_severe(violations: Iterable[Violation]) -> dict[tuple[Reason, str], Violation]:
    """Return the first of the most severe `violations` for each fingerprint."""
    violation_by_fingerprint: dict[tuple[Reason, str], Violation] = {}
    for violation in sorted(violations, key=lambda violation: -violation.severity):
        violation_by_fingerprint.setdefault(violation.fingerprint, violation)
    return violation_by_fingerprint


def _iter_skill_pairs(
    parent: TreeInspector, head: TreeInspector, skills: Sequence[ChangedSkill]
) -> Iterator[tuple[Inspection | None, Inspection]]:
    for skill in skills:
        old = None if skill.parent_directory is None else parent.inspect_skill(skill.parent_directory, skill.label)
        yield old, head.inspect_skill(skill.head_directory, skill.label)


def _iter_command_pairs(
    parent: TreeInspector, head: TreeInspector, changed_paths: Sequence[str], changed_directories: set[str]
) -> Iterator[tuple[Inspection | None, Inspection]]:
    paths = [path for path, root in head.plugins.root_by_command_path.items() if root in changed_directories]
    deleted_path_by_name = {
        posixpath.basename(path): path
        for path in changed_paths
        if path in parent.plugins.root_by_command_path and not head.tree.has_file(path)
    }
    head.tree.prefetch_files(paths)
    parent.tree.prefetch_files([*paths, *deleted_path_by_name.values()])
    for path in paths:
        if new := head.inspect_command(path):
            old_path = path if parent.tree.has_file(path) else deleted_path_by_name.get(posixpath.basename(path), path)
            yield parent.inspect_command(old_path), new


def _iter_plugin_pairs(
    parent: TreeInspector, head: TreeInspector, changed_paths: Sequence[str], changed_directories: set[str]
) -> Iterator[tuple[Inspection | None, Inspection]]:
    parent_roots = parent.plugins.declarations_by_root
    parent_root_by_name = {declarations[0].name: root for root, declarations in parent_roots.items()}
    changed_path_set = set(changed_paths)
    for root, declarations in head.plugins.declarations_by_root.items():
        manifest_paths = {declaration.document.file.path for declaration in declarations}
        if root in changed_directories or not manifest_paths.isdisjoint(changed_path_set):
            old_root = root if root in parent_roots else parent_root_by_name.get(declarations[0].name)
            yield None if old_root is None else parent.inspect_plugin(old_root), head.inspect_plugin(root)


def _compare_manifests(
    parent: TreeInspector,
    head: TreeInspector,
    old: PluginManifest | None,
    new: PluginManifest,
    moved_directories: Mapping[str | None, str],
) -> Iterator[ComparedViolation]:
    def check_side(inspector: TreeInspector, manifest: PluginManifest | None) -> list[Violation]:
        if manifest is None:
            return []
        return [*check_manifest(inspector.tree, manifest), *check_hidden_content(manifest.document.file)]

    violations = check_side(head, new)
    compared = list(_subtract_violations(new.document.file.path, violations, partial(check_side, parent, old)))
    yield from compared
    if old is None or any(not item.is_inherited for item in compared) or new.document.error:
        return  # A new violation, such as a stale path, already explains a lost skill.
    previously_provided = {}
    for directory, plugin_name in list_provided_skills(old, parent.plugins, parent.index).items():
        head_directory = moved_directories.get(directory, directory)
        has_left_plugin = not new.is_marketplace and not is_in_directory(head_directory, new.root)
        if head_directory in head.index.name_by_directory and not has_left_plugin:
            previously_provided[head_directory] = plugin_name
    provided = list_provided_skills(new, head.plugins, head.index)
    for violation in check_dropped_skills(new, previously_provided, provided):
        yield ComparedViolation(new.document.file.path, violation, is_inherited=False)
