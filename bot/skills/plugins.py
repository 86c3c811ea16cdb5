"""Finds the Claude Code plugin that a skill belongs to."""

import posixpath
from contextlib import suppress

from bot.domain.errors import UnreadableError
from bot.domain.skills import Plugin
from bot.git.tree import Tree
from bot.parsing.documents import load_json
from bot.skills.references import PLUGIN_MANIFEST_PATH, find_plugin_root

_DEFAULT_PLUGIN_NAME = "plugin"


def find_plugin(tree: Tree, skill_directory: str) -> Plugin | None:
    """Return the plugin of the skill in `skill_directory`, or None. A marketplace's plugin needs no manifest."""
    root = find_plugin_root(tree, skill_directory)
    manifest_path = posixpath.join(root, PLUGIN_MANIFEST_PATH)
    name = posixpath.basename(root) or _DEFAULT_PLUGIN_NAME
    if not tree.has_file(manifest_path):
        return Plugin(name, root) if tree.has_file(".claude-plugin/marketplace.json") else None
    with suppress(UnreadableError):
        match load_json(manifest_path, tree.read_file(manifest_path).content):
            case {"name": str(declared_name)} if declared_name:
                name = declared_name
    return Plugin(name, root)
