"""Resolves the repository files that a case refers to: the agent's inputs and the graders' scripts."""

import re
import time
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from posixpath import basename, dirname, join, normpath
from typing import NamedTuple

from bot.domain.errors import UnreadableError
from bot.domain.files import File
from bot.evals.discovery import EvalFileIndex
from bot.evals.document_node import DocumentNode, load_document
from bot.evals.errors import UnsupportedError, describe_error
from bot.evals.eval_case import EvalCase
from bot.evals.workspace import is_external_path, normalize_separators, normalize_workspace_path
from bot.git.tree import Tree, iter_ancestors
from bot.text.globs import filter_by_glob

MAX_INPUT_FILES_PER_CASE = 1_000
MAX_INPUT_BYTES_PER_CASE = 20 << 20
MAX_SEARCHED_FILES_PER_DEFINITION = 50_000
MAX_READ_BYTES_PER_DEFINITION = 200 << 20
MAX_GLOB_SECONDS_PER_DEFINITION = 5

_INLINE_PATH_KEYS = ("path", "name", "dest")
_GLOB_SYNTAX = re.compile(r"[*?\[]|\{[^{},]*,|[@+!]\(")
_ANSWER_KEY_PATH = re.compile(
    r"(?:^|/)(?:(?:expected|golden|answer[-_]?keys?|ground[-_]truth)(?:[-_.][^/]*)?|[^/]*[-_.](?:expected|golden)\.\w+"
    r"|(?:answers?|rubrics?|criteria|grading|solutions?)(?:\.(?:md|txt|json|ya?ml))?|grade(?:rs?)?(?:\.\w+)?)(?:/|$)",
    re.IGNORECASE,
)


class FileMatches(NamedTuple):
    root: str  # The file or directory that was referred to, or the base directory of a glob.
    paths: Sequence[str]

    def get_relative_path(self, path: str) -> str:
        return path.removeprefix(self.root).lstrip("/")


class _ExpandedInput(NamedTuple):
    """An input file that `case` included through a directory or a glob."""

    case: EvalCase
    repository_path: str
    workspace_path: str


class DefinitionContext:
    """Resolves the paths in the definition at `path`. `scope` is the directory of its skill, plugin or repository."""

    def __init__(self, tree: Tree, file_index: EvalFileIndex, path: str, scope: str, *, is_strict: bool) -> None:
        self.is_strict = is_strict  # Whether a malformed definition stops the review, as opposed to being skipped.
        self.read_paths: set[str] = set()
        self.tree = tree
        self.file_index = file_index
        self.path = path
        self.scope = scope
        self.directory = dirname(path)
        self._searched_file_count = 0
        self._read_byte_count = 0
        self._glob_seconds = 0.0
        self._grader_paths: set[str] = set()
        self._expanded_inputs: list[_ExpandedInput] = []

    def read_cases(
        self, nodes: Iterable[DocumentNode], read_case: Callable[[DocumentNode], EvalCase]
    ) -> list[EvalCase]:
        """Call `read_case` on each of `nodes`. A case that cannot be read is skipped, and the others are kept."""
        cases = []
        for number, node in enumerate(nodes, start=1):
            try:
                cases.append(read_case(node))
            except (UnsupportedError, UnreadableError) as error:
                if isinstance(error, UnreadableError) and self.is_strict:
                    raise
                self._check_limits()
                path, reason = node.file.path, str(error)
                if isinstance(error, UnreadableError):
                    path, reason = error.path, describe_error(error)
                name = node.get_field("id", "name", "description").value if isinstance(node.value, dict) else None
                cases.append(EvalCase(path, str(name or number), skip_reason=reason))
        return cases

    def load_document(self, path: str) -> DocumentNode:
        """Parse the file at `path`, which this definition includes."""
        return load_document(self.read_file(path))

    def read_text(self, raw_path: str, base_directory: str) -> str:
        """Return the text of the file `raw_path`. Raise UnsupportedError if there is none."""
        try:
            return self.read_file(self.find_files(raw_path, base_directory).root).text.replace("\r\n", "\n")
        except UnsupportedError as error:
            raise UnsupportedError(f"it needs {raw_path}, but {error}") from None

    def add_inputs(self, case: EvalCase, node: DocumentNode, base_directory: str) -> None:
        """Add the files in `node` to the workspace of `case`.

        `node` maps paths to contents, or lists paths, `{path, content}`, `{src, dest}` and `{source, path}` items.
        """
        if isinstance(node.value, dict) and not node.has_key("path", "src"):
            for path in node.value:
                add_inline_input(case, str(path), node.get_field(path).read_string())
            return
        for item in node.list_limited_items(MAX_INPUT_FILES_PER_CASE, "files"):
            if not isinstance(item.value, dict):
                self.add_input(case, item.read_string(), base_directory)
            elif is_inline_file(item):
                with case.require_support(f"input {item.require_field(*_INLINE_PATH_KEYS).read_string()}"):
                    _add_workspace_file(case, read_inline_file(item))
            else:
                raw_path = item.require_field("src", "source", "path").read_string()
                destination_keys = ("dest", "path") if item.get_field("source", "src") else ("dest",)
                self.add_input(case, raw_path, base_directory, item.get_field(*destination_keys).read_string() or None)

    def add_input(self, case: EvalCase, raw_path: str, base_directory: str, destination: str | None = None) -> None:
        """Copy the file, directory or glob `raw_path` to `destination` in the workspace, by default to `raw_path`."""
        with case.require_support(f"input {raw_path}"):
            matches = self.find_files(raw_path, base_directory)
            if destination is None:
                target_path = _get_default_destination(raw_path, matches)
            else:
                target_path = normalize_workspace_path(destination)
            if len(matches.paths) > MAX_INPUT_FILES_PER_CASE:
                raise _create_input_limit_error(case)
            self.tree.prefetch_files(matches.paths)
            for path in matches.paths:
                relative_path = matches.get_relative_path(path)
                if relative_path:
                    self._add_expanded_input(case, path, relative_path, join(target_path, relative_path))
                    continue
                is_directory_target = not target_path or (destination or "").endswith("/")
                workspace_path = join(target_path, basename(path)) if is_directory_target else target_path
                file = replace(self.read_file(path), path=workspace_path)
                if path == self.path or self.file_index.is_definition_part(path, exclude_ambiguous=True):
                    case.grader_files.append(file)
                    case.skip_part(f"input {raw_path}", "it defines the evals, so the agent never sees it")
                else:
                    _add_workspace_file(case, file)

    def read_grader_files(self, raw_path: str) -> list[File]:
        """Return the files of a grader's file or directory `raw_path`, with their paths in the workspace."""
        try:
            matches = self.find_files(raw_path, self.directory)
            self._grader_paths.update(matches.paths)
            target_path = _get_default_destination(raw_path, matches)
            files = []
            for path in matches.paths:
                workspace_path = normpath(join(target_path, matches.get_relative_path(path)))
                files.append(replace(self.read_file(path), path=workspace_path))
        except UnsupportedError as error:
            raise UnsupportedError(f"it needs {raw_path}, but {error}") from None
        return files

    def remove_grader_files_from_inputs(self) -> None:
        """Remove the graders' files that a directory or glob included. Call this after every case has been read."""
        for case, repository_path, workspace_path in self._expanded_inputs:
            if repository_path in self._grader_paths:
                case.workspace.remove_file(workspace_path)
                reason = "it is a grader's file; list it by itself if the agent should see it"
                case.skip_part(f"input {repository_path}", reason)

    def find_files(self, raw_path: str, base_directory: str) -> FileMatches:
        """Resolve the file, directory or glob `raw_path`. Raise UnsupportedError if nothing matches.

        The search order is `base_directory`, `directory`, `scope`, the parent of `directory`, the repository's root.
        """
        raw_path = normalize_separators(raw_path)
        if not raw_path:
            raise UnsupportedError("it has no name")
        if re.match(r"~/|\w+:/", raw_path):
            candidate_paths = [normpath(raw_path)]
        else:
            directories = dict.fromkeys((base_directory, self.directory, self.scope, dirname(self.directory), ""))
            candidate_paths = [normpath(join(directory, raw_path)) for directory in directories]
        for path in candidate_paths:
            if is_external_path(path):
                continue
            matches = self._match_path("" if path == "." else path, allow_root_glob=not base_directory)
            if matches.paths:
                return matches
        if is_external_path(candidate_paths[0]):
            raise UnsupportedError("it leaves the repository, and is never followed")
        raise UnsupportedError("it is missing")

    def read_file(self, path: str) -> File:
        with _convert_unreadable_to_unsupported():
            file = self.tree.read_file(path)
        self._read_byte_count += len(file.content)
        self.read_paths.add(path)
        self._check_limits()
        return file

    def _check_limits(self) -> None:
        if self._glob_seconds > MAX_GLOB_SECONDS_PER_DEFINITION:
            raise UnreadableError(self.path, f"has globs that take more than {MAX_GLOB_SECONDS_PER_DEFINITION} s")
        if self._read_byte_count > MAX_READ_BYTES_PER_DEFINITION:
            cause = f"asks for more than the limit of {MAX_READ_BYTES_PER_DEFINITION >> 20} MB of files"
            raise UnreadableError(self.path, cause)
        if self._searched_file_count > MAX_SEARCHED_FILES_PER_DEFINITION:
            cause = f"has paths that reach more than the limit of {MAX_SEARCHED_FILES_PER_DEFINITION:,} files"
            raise UnreadableError(self.path, cause)

    def _match_path(self, path: str, *, allow_root_glob: bool) -> FileMatches:
        with _convert_unreadable_to_unsupported():
            self.tree.resolve_symlink_chain(path)
        matches = FileMatches(path, [path] if self.tree.has_file(path) else self.tree.list_files(path))
        if not matches.paths and _GLOB_SYNTAX.search(path):
            matches = self._expand_glob(path, allow_root_glob=allow_root_glob)
        self._searched_file_count += len(matches.paths)
        self._check_limits()
        return matches

    def _expand_glob(self, pattern: str, *, allow_root_glob: bool) -> FileMatches:
        """Match `pattern`. Without `allow_root_glob`, one that would search the whole repository matches nothing."""
        root = next(ancestor for ancestor in iter_ancestors(pattern) if not _GLOB_SYNTAX.search(ancestor))
        candidate_paths = self.tree.list_files(root) if root or allow_root_glob else []
        self._searched_file_count += len(candidate_paths)
        start_time = time.thread_time()
        try:
            return FileMatches(root, list(filter_by_glob(candidate_paths, pattern)))
        except ValueError as error:
            raise UnsupportedError(str(error)) from None
        finally:
            self._glob_seconds += time.thread_time() - start_time
            self._check_limits()

    def _add_expanded_input(self, case: EvalCase, path: str, relative_path: str, workspace_path: str) -> None:
        """Add `path`, which a directory or glob included, unless it is part of a definition or an answer key."""
        if self.file_index.is_definition_part(path):
            return
        real_path = self.tree.resolve_path(path) or path
        searched_path = relative_path if real_path == path else f"{relative_path}/{real_path}"
        with case.skip_if_unsupported(f"input {path}"):
            if self.file_index.is_eval_file(real_path) and _ANSWER_KEY_PATH.search(searched_path):
                raise UnsupportedError("it is named like an answer key; list it by itself if the agent should see it")
            _add_workspace_file(case, replace(self.read_file(path), path=workspace_path))
            self._expanded_inputs.append(_ExpandedInput(case, path, workspace_path))


def is_inline_file(node: DocumentNode) -> bool:
    return node.has_key("content", "content_base64") and not node.get_field("source", "src")


def read_inline_file(node: DocumentNode) -> File:
    path = normalize_workspace_path(node.require_field(*_INLINE_PATH_KEYS).read_string())
    content = node.get_field("content").read_string().encode()
    if encoded_content := node.get_field("content_base64"):
        try:
            content = b64decode(encoded_content.read_string(), validate=True)
        except ValueError:
            raise encoded_content.create_error("is not valid Base64") from None
    return File(path, content, executable=node.get_field("executable").read_bool())


def add_inline_input(case: EvalCase, raw_path: str, content: str) -> None:
    with case.require_support(f"input {raw_path}"):
        _add_workspace_file(case, File(normalize_workspace_path(raw_path), content.encode()))


def _add_workspace_file(case: EvalCase, file: File) -> None:
    case.workspace.add_file(file)
    if len(case.workspace) > MAX_INPUT_FILES_PER_CASE or case.workspace.byte_count > MAX_INPUT_BYTES_PER_CASE:
        raise _create_input_limit_error(case)


def _create_input_limit_error(case: EvalCase) -> UnreadableError:
    limit = f"{MAX_INPUT_FILES_PER_CASE:,} files or {MAX_INPUT_BYTES_PER_CASE >> 20} MB"
    return UnreadableError(case.source_path, f"case {case.name} has inputs past the limit of {limit}")


@contextmanager
def _convert_unreadable_to_unsupported() -> Iterator[None]:
    """Make an external symlink, a submodule or an LFS pointer skip one input instead of stopping the review."""
    try:
        yield
    except UnreadableError as error:
        raise UnsupportedError(f"{error.path} {error.cause}") from None


def _get_default_destination(raw_path: str, matches: FileMatches) -> str:
    """Return the workspace path of `matches.root`: `raw_path` without a leading `../` or a trailing glob."""
    components = normpath(normalize_separators(raw_path)).split("/")
    path = "/".join(component for component in components if component not in (".", ".."))
    for ancestor in iter_ancestors(path):
        if f"/{matches.root}".endswith(f"/{ancestor}"):
            return ancestor
    return ""
