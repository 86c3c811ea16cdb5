"""Extraction and resolution of the path references in a skill's Markdown files and scripts.

A reference is a path as it is written in a file. A shared file is a file outside every skill directory.
"""

import posixpath
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator, Sequence

from bot.domain.files import File
from bot.git.tree import Tree, is_in_directory, iter_ancestors
from bot.skills.computed_paths import extract_computed_paths

MAX_REFERENCE_LENGTH = 400  # a longer token is data, such as base64
PLUGIN_MANIFEST_PATH = ".claude-plugin/plugin.json"
MODULE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts")  # imports omit these suffixes
SCRIPT_SUFFIXES = (*MODULE_SUFFIXES, ".sh", ".bash", ".ps1", ".rb", ".pl")

_PATH_TOKEN = re.compile(r"[\w.@+${}/-]+")
# Matches ${CLAUDE_PLUGIN_ROOT}/, {baseDir}/, and the slash after $(dirname $0).
_VARIABLE_PREFIX = re.compile(r"^[\w.@+-]*[${}][^/]*/|^/(?=\.\./)")
_ROOT_RELATIVE_SHARED_PATH = re.compile(r"scripts/.+|.*/.*\.(md|txt|sh)")
_EXECUTABLE_PATH = re.compile(r"(?:^|/)(?:scripts|bin)/[\w-]+$")
_PYTHON_IMPORT = re.compile(r"^[ \t]*(?:from ++(\.{0,9}+)([\w.]{0,200}+) ++)?import ++\(?([\w., ]+)", re.MULTILINE)


def is_markdown_path(path: str) -> bool:
    return path.lower().endswith((".md", ".mdx"))


def is_binary_file(file: File) -> bool:
    """Return whether `file` has a NUL byte, unless it is Markdown or a script, whose text a stray NUL must not hide."""
    has_text_suffix = is_markdown_path(file.path) or file.path.endswith(SCRIPT_SUFFIXES)
    return b"\0" in file.content and (not has_text_suffix or file.content.startswith((BOM_UTF16_BE, BOM_UTF16_LE)))


def is_source_path(path: str) -> bool:
    return "/src/" in f"/{path}/"


def can_contain_references(path: str) -> bool:
    """Return whether `path` is a Markdown file or a script, the file types whose references are resolved."""
    return is_markdown_path(path) or path.endswith(SCRIPT_SUFFIXES) or bool(_EXECUTABLE_PATH.search(path))


def should_follow_shared_file(path: str) -> bool:
    """Return whether the references in the shared file `path` are resolved.

    A top-level file, such as a README, or a file below `src/` would transitively include the entire repository.
    """
    return can_contain_references(path) and "/" in path and not is_source_path(path)


def extract_path_references(path: str, text: str, *, include_bare_names: bool) -> Sequence[str]:
    """Return the sorted candidate references in `text`, the content of `path`.

    `include_bare_names` adds file names without a slash, and Python imports. They are redundant inside a skill
    directory, all of whose files are loaded.
    """
    words = [word for word in text.split() if (include_bare_names or "/" in word) and "://" not in word]
    tokens = {
        token.removeprefix("@").rstrip(".")
        for token in _PATH_TOKEN.findall(" ".join(words))
        if len(token) <= MAX_REFERENCE_LENGTH
    }
    references = {token for token in tokens if "/" in token}
    if include_bare_names:
        for token in tokens:
            if "." in token[1:] and (is_markdown_path(path) or not is_markdown_path(token)):
                references.add(token)

    computed_paths = set() if is_markdown_path(path) else extract_computed_paths(text)
    references.update(computed_paths)
    if path.endswith(".py"):
        if "sys.path" in text:
            modules = set(_iter_python_import_paths(text))
            references.update(posixpath.normpath(f"{root}/{module}") for root in computed_paths for module in modules)
        if include_bare_names:
            references.update(_iter_python_import_paths(text))
    elif path.endswith(MODULE_SUFFIXES):
        suffix = posixpath.splitext(path)[1]
        relative_imports = [reference for reference in references if reference.startswith(".")]
        for module in relative_imports:
            references.update((f"{module}{suffix}", f"{module}/index{suffix}"))
    return sorted(references)


def may_reference_external_file(tree: Tree, reference: str) -> bool:
    """Return True for every `reference` that resolves to a file outside its skill. A fast, conservative filter."""
    return "../" in reference or "PLUGIN_ROOT" in reference or tree.has_file(_VARIABLE_PREFIX.sub("", reference))


def resolve_reference(tree: Tree, skill_directory: str, source_path: str, reference: str) -> str | None:
    """Return the file or directory that `reference` denotes in `source_path`, a file of `skill_directory`."""
    for candidate in _iter_candidate_paths(tree, skill_directory, source_path, reference):
        path = posixpath.normpath(candidate)
        real_path = tree.resolve_path(path)
        if not real_path:
            continue
        if tree.has_file(path):
            return path
        if tree.list_entries(real_path) and not is_in_directory(f"{skill_directory}/", real_path):
            return path
    return None


def resolve_shared_reference(tree: Tree, source_path: str, reference: str) -> str | None:
    """Return the file or directory that `reference` denotes in the shared file `source_path`.

    Markdown resolves only to sibling files, because documentation links to the entire repository.
    """
    source_directory = posixpath.dirname(source_path)
    path = resolve_reference(tree, source_directory, source_path, reference)
    if path is None or is_source_path(path):
        return None
    if not is_markdown_path(source_path):
        return path
    is_sibling_file = posixpath.dirname(path) == source_directory and tree.has_file(path)
    return path if is_sibling_file else None


def _iter_python_import_paths(text: str) -> Iterator[str]:
    for leading_dots, package, imported_names in _PYTHON_IMPORT.findall(text):
        package_path = "../" * (len(leading_dots) - 1) + package.replace(".", "/")
        module_paths = [package_path]
        for name in re.findall(r"\w[\w.]*", imported_names):
            module_paths.append(posixpath.join(package_path, name.replace(".", "/")))
        for module_path in module_paths:
            yield f"./{module_path}.py"
            yield f"./{module_path}/__init__.py"


def _iter_candidate_paths(tree: Tree, skill_directory: str, source_path: str, reference: str) -> Iterator[str]:
    """Yield the repository paths that `reference` may denote, in order of precedence."""
    path = _VARIABLE_PREFIX.sub("", reference)
    if "PLUGIN_ROOT" in reference:
        yield posixpath.join(find_plugin_root(tree, skill_directory), path)
        return
    yield posixpath.join(posixpath.dirname(source_path), path)
    yield posixpath.join(skill_directory, path)

    # Root-relative references are restricted, because they also name the code that the skill operates on.
    root_relative_path = path.removeprefix("./")
    parent_directory = posixpath.dirname(skill_directory)
    is_in_parent_directory = parent_directory and is_in_directory(root_relative_path, parent_directory)
    if _ROOT_RELATIVE_SHARED_PATH.fullmatch(root_relative_path) or is_in_parent_directory:
        yield root_relative_path


def find_plugin_root(tree: Tree, skill_directory: str) -> str:
    """Return the nearest ancestor of `skill_directory` with a plugin manifest, or else the parent of `skills/`."""
    for directory in iter_ancestors(skill_directory):
        if tree.has_file(posixpath.join(directory, PLUGIN_MANIFEST_PATH)):
            return directory
    return f"/{skill_directory}".rpartition("/skills/")[0].removeprefix("/")
