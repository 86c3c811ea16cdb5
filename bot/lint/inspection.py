"""Reads the components of one tree, and runs the checks that apply to each."""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from bot.domain.files import Location
from bot.domain.outcomes import Reason
from bot.lint.automatic_code import (
    AutomaticCode,
    check_automatic_code,
    collect_code_references,
    find_hooks,
    find_markdown_code,
    find_servers,
    limit_code,
)
from bot.lint.components import Component, ComponentKind, join_path, read_files
from bot.lint.front_matter import check_command_front_matter, check_skill_front_matter, find_front_matter_conflict
from bot.lint.hidden_content import check_conflict_markers, check_hidden_content
from bot.lint.linters import Linters
from bot.lint.mentions import MarkdownOutline
from bot.lint.names import NameIndex
from bot.lint.plugin_manifests import build_invalid_json
from bot.lint.plugins import Declaration, JsonDocument, PluginIndex, parse_json_document
from bot.lint.references import Reference, check_references, collect_references
from bot.lint.scripts import Script, check_script, collect_scripts
from bot.lint.violations import CLAUDE_CODE, Severity, Violation
from bot.skills.index import SkillIndex
from bot.skills.manifest import get_manifest_path
from bot.skills.references import is_markdown_path

_DEFAULT_PATH_BY_KEY = {"hooks": "hooks/hooks.json", "mcpServers": ".mcp.json"}


@dataclass(frozen=True, eq=False)
class Inspection:
    """A component, and what its files refer to and run."""

    component: Component
    references: Sequence[Reference]
    automatic_code: Sequence[AutomaticCode]
    read_violations: Sequence[Violation] = ()

    @cached_property
    def script_by_path(self) -> Mapping[str, Script]:
        """Keyed by the path relative to the component's directory, which is the same after a move."""
        scripts = collect_scripts(self.component, self.references)
        return {posixpath.relpath(script.file.path, self.component.directory or "."): script for script in scripts}


class TreeInspector:
    def __init__(self, index: SkillIndex, linters: Linters, get_outline: Callable[[str], MarkdownOutline]) -> None:
        self.index = index
        self.tree = index.tree
        self.plugins = PluginIndex(index.tree)
        self._linters = linters
        self._get_outline = get_outline
        self._names = NameIndex(index, self.plugins.declarations_by_root)

    def inspect_skill(self, directory: str, label: str) -> Inspection:
        entry_path = get_manifest_path(directory)
        paths = self.index.list_visible_paths(directory)
        return self._inspect_markdown(ComponentKind.SKILL, label, entry_path, paths)

    def inspect_command(self, path: str) -> Inspection | None:
        """Return None if `path` is not a readable command."""
        if path not in self.plugins.root_by_command_path:
            return None
        label = f"/{posixpath.basename(path).removesuffix('.md')}"
        inspection = self._inspect_markdown(ComponentKind.COMMAND, label, path, [path])
        return inspection if inspection.component.files else None

    def inspect_plugin(self, root: str) -> Inspection:
        """Inspect the hooks and MCP servers of the plugin in `root`."""
        declarations = self.plugins.declarations_by_root[root]
        files = {}
        all_code: list[AutomaticCode] = []
        violations: list[Violation] = []
        visited_paths: set[str] = set()
        for declaration in declarations:
            for key, document, value in self._iter_configurations(root, declaration, visited_paths):
                if document is not declaration.document:
                    files[document.file.path] = document.file
                    violations += _check_configuration(key, document, declaration.client)
                if key == "hooks":
                    all_code += limit_code(find_hooks(value, document.file, Location(document.file.path)))
                else:
                    all_code += limit_code(find_servers(value, document.file))
        name, entry_path = declarations[0].name, declarations[0].document.file.path
        plugin = Component(ComponentKind.PLUGIN, name, self.tree, root, entry_path, files, [root])
        references = [reference for code in all_code for reference in collect_code_references(plugin, code)]
        # A relative path in a hook is resolved in the user's project.
        references = [reference for reference in references if reference.mention.variable]
        return Inspection(plugin, references, all_code, violations)

    def check_component(
        self, inspection: Inspection, other: Inspection | None, *, is_head: bool
    ) -> Iterator[Violation]:
        """Check `inspection`. `other` is the same component on the other side; what equals it is skipped."""
        component = inspection.component
        previous = other if is_head else None
        yield from inspection.read_violations
        if component.kind is ComponentKind.SKILL:
            yield from check_skill_front_matter(component, self.index)
            yield from self._names.check_collision(component)
        elif component.kind is ComponentKind.COMMAND:
            yield from check_command_front_matter(component)
        yield from check_references(component, inspection.references, previous.component if previous else None)
        yield from check_automatic_code(component, inspection.automatic_code, self._linters, is_new=other is None)
        for relative_path, script in select_changed_scripts(inspection, other).items():
            previous_script = previous.script_by_path.get(relative_path) if previous else None
            yield from check_script(component, script, self._linters, previous_script)
        yield from self._check_changed_files(component, other.component if other else None)

    def _check_changed_files(self, component: Component, other: Component | None) -> Iterator[Violation]:
        other_contents = {file.content for file in other.files.values()} if other else set()
        for file in component.files.values():
            if file.content in other_contents:
                continue
            yield from check_hidden_content(file)
            if is_markdown_path(file.path) and b"<<<<<<<" in file.content:
                is_unloadable = file.path == component.entry_path and find_front_matter_conflict(file)
                if not is_unloadable:
                    yield from check_conflict_markers(file, self._get_outline(file.text).code_block_lines)

    def _inspect_markdown(self, kind: ComponentKind, label: str, entry_path: str, paths: Sequence[str]) -> Inspection:
        directory = posixpath.dirname(entry_path)
        files = read_files(self.tree, paths)
        component = Component(kind, label, self.tree, directory, entry_path, files, self.plugins.find_roots(directory))
        all_code = limit_code(find_markdown_code(files[entry_path])) if entry_path in files else []
        references = collect_references(component, self._get_outline)
        for code in all_code:
            if not code.is_inline:
                references += collect_code_references(component, code)
        return Inspection(component, references, all_code)

    def _iter_configurations(
        self, root: str, declaration: Declaration, visited_paths: set[str]
    ) -> Iterator[tuple[str, JsonDocument, object]]:
        """Yield (key, document, value) for each definition of `hooks` and `mcpServers`, inline or in a file.

        Files in `visited_paths` are skipped, and the others are added to it.
        """
        for key, default_path in _DEFAULT_PATH_BY_KEY.items():
            value = declaration.fields.get(key)
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, dict):
                    yield key, declaration.document, item.get(key, item)
            paths = [join_path(root, path) for path in (default_path, *declaration.list_paths(key))]
            paths = [path for path in paths if path.endswith(".json") and path not in visited_paths]
            visited_paths.update(paths)
            for file in read_files(self.tree, paths).values():
                document = parse_json_document(file)
                yield key, document, document.fields.get(key, document.fields)


def select_changed_scripts(inspection: Inspection, other: Inspection | None) -> dict[str, Script]:
    """Return the scripts of `inspection` whose content, mode or usage differs in `other`."""
    changed_scripts = {}
    for path, script in inspection.script_by_path.items():
        other_script = other.script_by_path.get(path) if other else None
        if other_script is None or _get_script_state(script) != _get_script_state(other_script):
            changed_scripts[path] = script
    return changed_scripts


def _get_script_state(script: Script) -> object:
    return script.file.content, script.file.executable, script.language, script.usages


def _check_configuration(key: str, document: JsonDocument, client: str) -> Iterator[Violation]:
    path = document.file.path
    if document.error:
        yield build_invalid_json(document, client)
    elif key == "hooks" and client in CLAUDE_CODE and document.fields.keys().isdisjoint({"hooks", "modules"}):
        message = f"{path} has no top-level `hooks` key, so none of its hooks runs."
        remedy = 'Wrap the events in {"hooks": {...}}.'
        yield Violation(Reason.LINT_INVALID_MANIFEST, Severity.HOLD, key, Location(path), message, remedy, CLAUDE_CODE)
