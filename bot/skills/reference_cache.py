"""A cache of each file's declared skill name and path references.

Any changed file may be referenced by any skill. Entries are keyed by blob ID, so a review reads only the blobs
that are not cached yet.
"""

import json
import posixpath
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

lazy import pydantic

from bot.domain.errors import UnreadableError
from bot.git.tree import Tree
from bot.parsing.documents import parse_front_matter
from bot.skills.manifest import MANIFEST_FILENAME, get_declared_name
from bot.skills.references import extract_path_references

_CACHE_FILENAME = "outlines-3.json"  # change the name when the entry format or the extraction rules change


class FileReferences(NamedTuple):
    declared_name: str = ""  # set only for a SKILL.md
    references: str = ""  # space-separated


class ReferenceCache:
    """Persisted in `cache_directory`, or in memory only if that is None."""

    def __init__(self, cache_directory: Path | None = None) -> None:
        self._cache_path = cache_directory / _CACHE_FILENAME if cache_directory else None
        self._stored_entries: dict[str, FileReferences] = {}
        self._used_entries: dict[str, FileReferences] = {}
        if self._cache_path:
            with suppress(OSError, ValueError):  # a missing or malformed file is rebuilt
                self._stored_entries = pydantic.TypeAdapter(dict[str, FileReferences]).validate_json(
                    self._cache_path.read_bytes()
                )

    def load_entries(
        self, tree: Tree, paths: Iterable[str], *, include_bare_names: bool = False
    ) -> dict[str, FileReferences]:
        """Return the entry for each of `paths`, reading the cache misses from `tree` in one batch."""
        key_by_path = {
            path: f"{posixpath.basename(path)} {include_bare_names:d} {tree.get_blob_id(path)}" for path in paths
        }
        missing_path_by_key = {}
        for path, key in key_by_path.items():
            if key in self._stored_entries:
                self._used_entries[key] = self._stored_entries[key]
            elif key not in self._used_entries:
                missing_path_by_key[key] = path

        tree.prefetch_files(missing_path_by_key.values())
        for key, path in missing_path_by_key.items():
            self._used_entries[key] = _read_file_references(tree, path, include_bare_names)
        return {path: self._used_entries[key] for path, key in key_by_path.items()}

    def save_entries(self) -> None:
        """Persist only the entries that were used, so the file grows with the repository and not with its history."""
        has_new_entries = bool(self._used_entries.keys() - self._stored_entries.keys())
        if not self._cache_path or not has_new_entries:
            return
        with NamedTemporaryFile("w", dir=self._cache_path.parent, delete=False) as temporary_file:
            temporary_file.write(json.dumps(self._used_entries))
        Path(temporary_file.name).replace(self._cache_path)


def _read_file_references(tree: Tree, path: str, include_bare_names: bool) -> FileReferences:
    declared_name = ""
    try:
        file = tree.read_file(path)
        if path.endswith(MANIFEST_FILENAME):
            fields, _ = parse_front_matter(path, file.content)
            declared_name = get_declared_name(fields)
    except UnreadableError:
        return FileReferences()
    references = extract_path_references(path, file.text, include_bare_names=include_bare_names)
    return FileReferences(declared_name, " ".join(references))
