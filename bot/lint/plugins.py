"""Finds and parses the plugin and marketplace manifests of one tree."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bot.domain.errors import UnreadableError
from bot.domain.files import File, Location
from bot.git.tree import Tree, iter_ancestors
from bot.lint.components import join_path, read_files
from bot.lint.violations import CLAUDE_CODE, locate_offset
from bot.parsing.documents import decode_text

MAX_ARRAY_LENGTH = 10_000  # such as the plugins of one marketplace

_MANIFEST_PATH = re.compile(
    r"(?:(?P<root>.*?)/)??(?:\.(?P<client>claude|codex|cursor)-plugin/|\.(?P<host>github/plugin|agents/plugins)/)?"
    r"(?P<kind>plugin|marketplace)\.json"
)
_CLIENT_NAMES = {"claude": CLAUDE_CODE[0], "codex": "Codex", "cursor": "Cursor", "agents/plugins": "Codex"}
_COMMAND_PATH = re.compile(r"(?:^|/)commands/")


@dataclass(frozen=True, eq=False)
class JsonDocument:
    file: File
    fields: Mapping[str, Any]
    error: UnreadableError | None = None

    def locate_value(self, value: object) -> Location:
        """Return the line of the first occurrence of the key or string `value`, or line 1."""
        return locate_offset(self.file.path, self._text, self._text.find(json.dumps(value, ensure_ascii=False)))

    @cached_property
    def _text(self) -> str:
        return self.file.text


@dataclass(frozen=True, eq=False)
class Declaration:
    """The fields of a plugin, from its plugin.json or from its entry in a marketplace."""

    document: JsonDocument
    client: str
    root: str | None  # None if the plugin is in another repository
    fields: Mapping[str, Any]
    is_marketplace_entry: bool = False

    @property
    def name(self) -> str:
        return str(self.fields.get("name") or self.root or "the plugin")

    def list_paths(self, key: str) -> list[str]:
        """Return the paths in the field `key`, as written."""
        value = self.fields.get(key)
        return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


@dataclass(frozen=True, eq=False)
class PluginManifest:
    document: JsonDocument
    client: str
    root: str
    is_marketplace: bool
    declarations: Sequence[Declaration]


class PluginIndex:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.manifests = list(_read_manifests(tree))
        declarations_by_root: dict[str, list[Declaration]] = defaultdict(list)
        for manifest in sorted(self.manifests, key=lambda manifest: manifest.is_marketplace):
            for declaration in manifest.declarations:
                if declaration.root is not None:
                    declarations_by_root[declaration.root].append(declaration)
        self.declarations_by_root: Mapping[str, Sequence[Declaration]] = dict(declarations_by_root)

    def find_roots(self, directory: str) -> list[str]:
        """Return the plugin directories that contain or equal `directory`, innermost first."""
        return [ancestor for ancestor in iter_ancestors(directory) if ancestor in self.declarations_by_root]

    @cached_property
    def root_by_command_path(self) -> Mapping[str, str]:
        """For each command file, the directory of the plugin or project that it belongs to."""
        root_by_path = {}
        for path in self.tree.paths:
            match = _COMMAND_PATH.search(path) if path.endswith(".md") and "commands/" in path else None
            if match is None:
                continue
            directory = path[: match.start()]
            if posixpath.basename(directory) == ".claude":
                root_by_path[path] = posixpath.dirname(directory)
            elif directory in self.declarations_by_root:
                root_by_path[path] = directory
        for root, declarations in self.declarations_by_root.items():
            for declaration in declarations:
                for listed_path in declaration.list_paths("commands"):
                    path = join_path(root, listed_path)
                    paths = [path, *self.tree.list_entries(path)] if path != root else []
                    root_by_path.update({path: root for path in paths if path.endswith(".md")})
        return root_by_path


def parse_json_document(file: File) -> JsonDocument:
    """Parse `file` as clients do: of duplicate keys, the last applies."""
    try:
        fields = json.loads(decode_text(file.path, file.content))
    except UnreadableError as error:
        return JsonDocument(file, {}, error)
    except json.JSONDecodeError as error:
        return JsonDocument(file, {}, UnreadableError(file.path, f"is not valid JSON: {error.msg}", error.lineno))
    except ValueError, RecursionError:
        return JsonDocument(file, {}, UnreadableError(file.path, "has a number or a nesting depth that is too large"))
    if not isinstance(fields, dict):
        return JsonDocument(file, {}, UnreadableError(file.path, "is not a JSON object"))
    if any(isinstance(value, list) and len(value) > MAX_ARRAY_LENGTH for value in fields.values()):
        cause = f"has an array with more than the limit of {MAX_ARRAY_LENGTH:,} items"
        return JsonDocument(file, {}, UnreadableError(file.path, cause))
    return JsonDocument(file, fields)


def get_plugin_root_prefix(marketplace: JsonDocument) -> str:
    """Return `metadata.pluginRoot`, the directory of the sources that are bare names."""
    metadata = marketplace.fields.get("metadata")
    prefix = metadata.get("pluginRoot") if isinstance(metadata, dict) else None
    return prefix if isinstance(prefix, str) else ""


def _read_manifests(tree: Tree) -> Iterator[PluginManifest]:
    match_by_path = {}
    for path in tree.paths:
        match = _MANIFEST_PATH.fullmatch(path) if path.endswith(("plugin.json", "marketplace.json")) else None
        if match is None or "node_modules/" in path:
            continue
        # Many other tools have a plugin.json.
        is_beside_skills = match["kind"] == "plugin" and tree.list_entries(join_path(match["root"] or "", "skills"))
        if match["client"] or match["host"] or is_beside_skills:
            match_by_path[path] = match

    for path, file in read_files(tree, list(match_by_path)).items():
        match = match_by_path[path]
        document, root = parse_json_document(file), match["root"] or ""
        client = _CLIENT_NAMES.get(match["client"] or match["host"], "GitHub Copilot")
        if match["kind"] == "plugin":
            yield PluginManifest(document, client, root, False, [Declaration(document, client, root, document.fields)])
            continue
        entries = document.fields.get("plugins")
        declarations = []
        for entry in entries if isinstance(entries, list) else ():
            if isinstance(entry, dict):
                plugin_root = _resolve_source(tree, document, root, entry.get("source"))
                declarations.append(Declaration(document, client, plugin_root, entry, is_marketplace_entry=True))
        yield PluginManifest(document, client, root, True, declarations)


def _resolve_source(tree: Tree, marketplace: JsonDocument, root: str, source: object) -> str | None:
    if isinstance(source, dict) and source.get("source") == "local":
        source = source.get("path")
    if not isinstance(source, str) or ":" in source:
        return None
    path = join_path(root, source)
    prefixed_path = join_path(join_path(root, get_plugin_root_prefix(marketplace)), source)
    if not source.startswith(".") or (tree.list_entries(prefixed_path) and not tree.list_entries(path)):
        path = prefixed_path
    resolved_path = tree.resolve_path(path)
    return path if resolved_path is None else resolved_path
