"""Checks of plugin and marketplace manifests. The schema rules are those that `claude plugin validate` enforces."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from bot.domain.outcomes import Reason
from bot.git.tree import Tree
from bot.lint.components import join_path, may_exist
from bot.lint.plugins import Declaration, JsonDocument, PluginIndex, PluginManifest, get_plugin_root_prefix
from bot.lint.violations import CLAUDE_CODE, Severity, Violation
from bot.skills.index import SkillIndex
from bot.text.phrases import format_list

PATH_KEYS = ("skills", "commands", "agents", "hooks", "mcpServers", "lspServers", "outputStyles")
_TYPE_NAMES: Mapping[type, str] = {str: "a string", dict: "an object", list: "an array"}
_PLUGIN_FIELD_TYPES = {
    "name": str,
    "version": str,
    "description": str,
    "author": dict,
    "repository": str,
    "keywords": list,
}
_MARKETPLACE_FIELD_TYPES = {"name": str, "owner": dict, "plugins": list}
_RETIRED_DIRECTORY_NAMES = frozenset({"deprecated", "archive", "archived", "retired"})


def check_manifest(tree: Tree, manifest: PluginManifest) -> Iterator[Violation]:
    document = manifest.document
    if document.error:
        yield build_invalid_json(document, manifest.client)
        return
    if manifest.client in CLAUDE_CODE:
        yield from _check_schema(manifest)
    for declaration in manifest.declarations:
        yield from _check_listed_paths(tree, declaration)


def build_invalid_json(document: JsonDocument, client: str) -> Violation:
    assert document.error
    return Violation(
        Reason.LINT_INVALID_MANIFEST,
        Severity.BLOCK,
        posixpath.basename(document.file.path),
        document.error.location,
        f"{document.file.path} {document.error.cause}.",
        "Correct the JSON. It allows no comments and no trailing commas.",
        (client,),
    )


def list_provided_skills(manifest: PluginManifest, plugins: PluginIndex, index: SkillIndex) -> dict[str, str]:
    """Return the name of the plugin that provides each skill directory to the users of `manifest`."""
    plugin_by_directory = {}
    for declaration in manifest.declarations:
        root = declaration.root
        if root is None:
            continue
        paths = declaration.list_paths("skills")
        # An entry's list selects from a directory that several entries share. That of plugin.json adds to the default.
        if not (paths and declaration.is_marketplace_entry):
            paths += ["skills", "."]
            for other in plugins.declarations_by_root[root]:
                if not other.is_marketplace_entry:
                    paths += other.list_paths("skills")
        for path in paths:
            for directory in _iter_skill_directories(
                index, join_path(root, path), is_recursive=manifest.client == "Codex"
            ):
                plugin_by_directory[directory] = declaration.name
    return plugin_by_directory


def check_dropped_skills(
    manifest: PluginManifest, previous_plugin_by_directory: Mapping[str, str], provided: Mapping[str, str]
) -> Iterator[Violation]:
    """Report the skills that still exist and that `manifest` no longer provides.

    Both mappings are results of `list_provided_skills`, keyed by the skills' directories in the head.
    """
    remote_names = {declaration.name for declaration in manifest.declarations if declaration.root is None}
    dropped_by_plugin: dict[str, list[str]] = {}
    for directory, plugin_name in previous_plugin_by_directory.items():
        is_retired = not _RETIRED_DIRECTORY_NAMES.isdisjoint(part.strip("._") for part in directory.split("/"))
        if directory not in provided and plugin_name not in remote_names and not is_retired:
            dropped_by_plugin.setdefault(plugin_name, []).append(directory)
    for plugin_name, directories in dropped_by_plugin.items():
        yield Violation(
            Reason.LINT_SKILL_UNLISTED,
            Severity.HOLD,
            " ".join(sorted(directories)),
            manifest.document.locate_value(plugin_name),
            f"Users of the plugin {plugin_name} lose {format_list(directories)}. "
            f"{manifest.document.file.path} no longer provides what the repository still contains.",
            "List the skill in the manifest again, or delete its directory.",
            (manifest.client,),
        )


def _iter_skill_directories(index: SkillIndex, directory: str, *, is_recursive: bool) -> Iterator[str]:
    """Yield `directory` if it is a skill, and otherwise the skills in it, with symlinks resolved."""
    tree = index.tree
    directory = tree.resolve_path(directory) or directory
    if directory in index.name_by_directory:
        yield directory
        return
    for path in tree.list_entries(directory):
        if path.endswith("/SKILL.md") or path in tree.symlinks:
            child = path.removesuffix("/SKILL.md")
            target = posixpath.dirname(tree.resolve_path(f"{child}/SKILL.md") or "")
            if target in index.name_by_directory and (is_recursive or posixpath.dirname(child) == directory):
                yield target


def _check_schema(manifest: PluginManifest) -> Iterator[Violation]:
    document = manifest.document
    errors: list[tuple[object, str]] = []  # (the value to locate, the cause)
    if manifest.is_marketplace:
        errors += _iter_field_errors(document.fields, _MARKETPLACE_FIELD_TYPES, tuple(_MARKETPLACE_FIELD_TYPES))
        name_counts = Counter(declaration.name for declaration in manifest.declarations)
        errors += [(name, f"It lists the plugin {name} twice") for name, count in name_counts.items() if count > 1]
    for declaration in manifest.declarations:
        errors += _iter_declaration_errors(declaration)
    for value, cause in errors:
        message = f"{document.file.path} is invalid. {cause}."
        remedy = "Correct the field. `claude plugin validate` checks the whole schema."
        location = document.locate_value(value)
        yield Violation(Reason.LINT_INVALID_MANIFEST, Severity.BLOCK, cause, location, message, remedy, CLAUDE_CODE)


def _iter_field_errors(
    fields: Mapping[str, Any], type_by_key: Mapping[str, type], required_keys: tuple[str, ...]
) -> Iterator[tuple[object, str]]:
    for key in required_keys:
        if key not in fields:
            yield fields.get("name"), f"`{key}` is missing"
    for key, expected_type in type_by_key.items():
        if key in fields and not isinstance(fields[key], expected_type):
            yield key, f"`{key}` must be {_TYPE_NAMES[expected_type]}"
    if isinstance(name := fields.get("name"), str) and " " in name:
        yield name, f"The name {name} contains a space"


def _iter_declaration_errors(declaration: Declaration) -> Iterator[tuple[object, str]]:
    fields = declaration.fields
    required_keys = ("name", "source") if declaration.is_marketplace_entry else ("name",)
    yield from _iter_field_errors(fields, _PLUGIN_FIELD_TYPES, required_keys)
    paths = [path for key in PATH_KEYS for path in declaration.list_paths(key) if "://" not in path]
    if declaration.is_marketplace_entry and not get_plugin_root_prefix(declaration.document):
        paths += declaration.list_paths("source")
    for path in paths:
        if path != "." and not path.startswith("./"):
            yield path, f"The path {path} must start with ./"
    for path in declaration.list_paths("agents"):
        if not path.endswith(".md"):
            yield path, f"The path {path} in `agents` must be a .md file"


def _check_listed_paths(tree: Tree, declaration: Declaration) -> Iterator[Violation]:
    root = declaration.root
    if root is None:
        return
    if not may_exist(tree, root):
        yield _build_missing_path(declaration, "source", next(iter(declaration.list_paths("source")), root))
        return
    for key in PATH_KEYS:
        for path in declaration.list_paths(key):
            if "://" not in path and not may_exist(tree, join_path(root, path)):
                yield _build_missing_path(declaration, key, path)


def _build_missing_path(declaration: Declaration, key: str, path: str) -> Violation:
    """Only Claude Code is known to fail on every missing path."""
    location = declaration.document.locate_value(path)
    if declaration.client in CLAUDE_CODE:
        severity = Severity.BLOCK
    else:
        severity = Severity.HOLD if key in ("source", "skills") else Severity.NOTE
    return Violation(
        Reason.LINT_MANIFEST_PATH_MISSING,
        severity,
        f"{declaration.name}:{posixpath.normpath(path)}",
        location,
        f"{location.path} lists {path}, which does not exist. It is in `{key}` of the plugin {declaration.name}.",
        "Correct the path or remove the entry.",
        (declaration.client,),
    )
