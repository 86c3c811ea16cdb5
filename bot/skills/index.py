"""The skill directories of one tree, and the files that belong to each skill."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from bot.evals import EvalCatalog
from bot.git.tree import Tree, iter_ancestors
from bot.skills.manifest import MANIFEST_FILENAME, get_default_name, get_manifest_path
from bot.skills.reference_cache import ReferenceCache
from bot.skills.references import (
    can_contain_references,
    may_reference_external_file,
    resolve_reference,
    resolve_shared_reference,
    should_follow_shared_file,
)

ROOT_SKILL_DIRECTORIES = ("scripts", "references", "assets")  # a root skill owns these, not the whole repository
_EVAL_DEFINITION_SUFFIXES = (".json", ".yaml", ".yml")


class SkillIndex:
    """Skills are identified by their directory, which is "" for a skill in the repository root."""

    def __init__(self, tree: Tree, reference_cache: ReferenceCache) -> None:
        self.tree = tree
        self._reference_cache = reference_cache

        self.miscased_manifest_paths: list[str] = []  # such as `skill.md`; these are not loaded as skills
        manifest_paths = []
        for path in _find_manifests_ignoring_case(tree):
            if not path.endswith(MANIFEST_FILENAME):
                self.miscased_manifest_paths.append(path)
            elif not self._is_alias(path):
                manifest_paths.append(path)

        candidate_names = {}
        for path, entry in reference_cache.load_entries(tree, manifest_paths).items():
            directory = posixpath.dirname(path)
            candidate_names[directory] = entry.declared_name or get_default_name(directory)
        self.evals = EvalCatalog(tree, candidate_names)
        self.name_by_directory: Mapping[str, str] = {
            directory: name
            for directory, name in candidate_names.items()
            if not self.evals.is_eval_file(get_manifest_path(directory))
        }

    @cached_property
    def label_by_directory(self) -> Mapping[str, str]:
        """The prefix of each skill's row IDs: its name, or its directory if the name is not unique."""
        name_counts = Counter(self.name_by_directory.values())
        return {
            directory: directory if directory and name_counts[name] > 1 else name
            for directory, name in self.name_by_directory.items()
        }

    def find_owner(self, path: str) -> str | None:
        """Return the innermost skill directory that contains `path`."""
        for directory in iter_ancestors(path.rpartition("/")[0]):
            if directory in self.name_by_directory:
                return directory
        return None

    def is_followed_shared_file(self, path: str) -> bool:
        """Return whether `path` is a shared file whose references are inherited by the skills that reference it."""
        return (
            should_follow_shared_file(path)
            and not self.find_owner(path)
            and self.tree.has_file(path)
            and not self.evals.is_eval_file(path)
        )

    def list_owned_paths(self, directory: str) -> Sequence[str]:
        """Return the files in the skill `directory`, excluding those of nested skills."""
        paths = self.tree.list_files(directory) if directory else [MANIFEST_FILENAME, *self._list_root_skill_files()]
        return [path for path in paths if self.find_owner(path) == directory]

    def list_visible_paths(self, directory: str) -> Sequence[str]:
        """Return the files in the skill `directory`, excluding eval files and the files of nested skills."""
        return self.exclude_eval_files(directory, self.list_owned_paths(directory))

    def exclude_eval_files(self, directory: str, paths: Iterable[str]) -> Sequence[str]:
        """Return `paths` without eval files, symlinks to them, and the targets of `directory`'s symlinked evals."""
        definition_targets = set()
        for symlink in self.tree.symlinks.intersection(self.evals.list_eval_paths(directory)):
            target = self.tree.resolve_path(symlink)
            if target and target.endswith(_EVAL_DEFINITION_SUFFIXES):
                definition_targets.add(target)

        visible_paths = []
        for path in paths:
            real_path = self.tree.resolve_path(path) or path
            is_eval_file = self.evals.is_eval_file(path) or self.evals.is_eval_file(real_path)
            if not is_eval_file and real_path not in definition_targets:
                visible_paths.append(path)
        return visible_paths

    def find_affected_skills(self, changed_paths: Sequence[str]) -> set[str]:
        """Return the skill directories whose files or evals may include one of `changed_paths`.

        Symlinks and references are followed. A root skill is always included.
        """
        affected_paths = self._expand_with_symlinks(changed_paths)
        directories = self.name_by_directory.keys() & {""}
        for path in affected_paths:
            if owner := self.find_owner(path):
                directories.add(owner)
        if any(self.evals.is_eval_file(path) or path in self.tree.symlinks for path in affected_paths):
            for directory in self.name_by_directory:
                if affected_paths & _expand_with_ancestors(self.evals.list_eval_paths(directory)):
                    directories.add(directory)
        return directories | self._find_referencing_skills(affected_paths)

    def _find_referencing_skills(self, affected_paths: set[str]) -> set[str]:
        """Return the non-root skills that reference one of `affected_paths`, directly or through shared files."""
        affected_targets = _expand_with_ancestors(affected_paths)
        affected_basenames = {path.rpartition("/")[2] for path in affected_targets}
        sources_by_target: dict[str, set[str]] = defaultdict(set)
        for source_path, target in self._iter_reference_edges(affected_basenames):
            sources_by_target[target].add(source_path)

        pending_targets = []
        for target in sources_by_target:
            symlink_chain = self.tree.resolve_symlink_chain(target) if self.tree.resolve_path(target) else [target]
            if not affected_targets.isdisjoint(symlink_chain):
                pending_targets.append(target)

        directories = set()
        while pending_targets:
            for source_path in sources_by_target.pop(pending_targets.pop(), ()):
                if owner := self.find_owner(source_path):
                    directories.add(owner)
                else:
                    pending_targets.append(source_path)
        return directories

    def _iter_reference_edges(self, basenames: set[str]) -> Iterator[tuple[str, str]]:
        """Yield (source path, target) for the references of non-root skills, then for those of shared files.

        A skill's reference is resolved only if it ends in one of `basenames` or may lead to a followed shared file.
        """
        targets = set()
        for source_path, target in self._iter_skill_reference_edges(basenames):
            targets.add(target)
            yield source_path, target

        visited_targets: set[str] = set()
        while shared_paths := set(filter(self.is_followed_shared_file, targets - visited_targets)):
            visited_targets |= targets
            entries = self._reference_cache.load_entries(self.tree, shared_paths, include_bare_names=True)
            for source_path, entry in entries.items():
                for reference in entry.references.split():
                    if shared_target := resolve_shared_reference(self.tree, source_path, reference):
                        targets.add(shared_target)
                        yield source_path, shared_target

    def _iter_skill_reference_edges(self, basenames: set[str]) -> Iterator[tuple[str, str]]:
        owner_by_source = {}
        for directory in self.name_by_directory:
            if directory:
                owner_by_source.update(dict.fromkeys(self._list_reference_sources(directory), directory))

        for source_path, entry in self._reference_cache.load_entries(self.tree, owner_by_source).items():
            for reference in entry.references.split():
                is_relevant = reference.rstrip("/").rpartition("/")[2] in basenames or (
                    can_contain_references(reference) and may_reference_external_file(self.tree, reference)
                )
                if not is_relevant:
                    continue
                if target := resolve_reference(self.tree, owner_by_source[source_path], source_path, reference):
                    yield source_path, target

    def _list_reference_sources(self, directory: str) -> Sequence[str]:
        paths = filter(can_contain_references, self.tree.list_files(directory))
        return [path for path in paths if self.find_owner(path) == directory and not self.evals.is_eval_file(path)]

    def _expand_with_symlinks(self, paths: Sequence[str]) -> set[str]:
        """Return `paths` and the symlinks that transitively resolve to one of them or to an ancestor directory."""
        chain_by_symlink = {
            symlink: self.tree.resolve_symlink_chain(symlink)
            for symlink in self.tree.symlinks
            if self.tree.resolve_path(symlink)
        }
        expanded_paths: set[str] = set()
        new_paths = set(paths)
        while new_paths:
            expanded_paths |= new_paths
            targets = _expand_with_ancestors(new_paths)
            symlinks = {symlink for symlink, chain in chain_by_symlink.items() if not targets.isdisjoint(chain)}
            new_paths = symlinks - expanded_paths
        return expanded_paths

    def _is_alias(self, manifest_path: str) -> bool:
        """Return whether `manifest_path` is a symlink to another SKILL.md, in a skill that has only symlinks."""
        if manifest_path not in self.tree.symlinks:
            return False
        target = self.tree.resolve_path(manifest_path)
        if target is None or posixpath.basename(target) != MANIFEST_FILENAME:
            return False
        directory = posixpath.dirname(manifest_path)
        skill_paths = self.tree.list_entries(directory) if directory else self._list_root_skill_files()
        return self.tree.has_file(target) and self.tree.symlinks.issuperset(skill_paths)

    def _list_root_skill_files(self) -> Sequence[str]:
        return [path for directory in ROOT_SKILL_DIRECTORIES for path in self.tree.list_files(directory)]


def _find_manifests_ignoring_case(tree: Tree) -> Sequence[str]:
    filename = MANIFEST_FILENAME.lower()
    suffixes = (filename, f"/{filename}")
    suffix_start = -len(filename) - 1  # slicing is faster than basename(), which matters in a monorepo
    return [
        path for path in tree.paths if path[suffix_start:].lower() in suffixes and "/node_modules/" not in f"/{path}"
    ]


def _expand_with_ancestors(paths: Iterable[str]) -> set[str]:
    """Return `paths` and their ancestor directories, excluding the repository root."""
    return {ancestor for path in paths for ancestor in iter_ancestors(path) if ancestor}
