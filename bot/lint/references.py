"""Resolves the paths that a component mentions, and checks for paths and variables that resolve to nothing."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from bot.domain.files import Location
from bot.domain.outcomes import Reason
from bot.git.tree import iter_ancestors
from bot.lint.components import Component, ComponentKind, join_path, may_exist
from bot.lint.mentions import MarkdownOutline, Mention, Usage
from bot.lint.violations import CLAUDE_CODE, Severity, Violation, locate_line
from bot.skills.references import is_markdown_path
from bot.skills.version import is_project_document

# Claude Code substitutes these in a skill's text, or sets them in the environment of its commands.
_DEFINED_VARIABLE = re.compile(r"CLAUDE_(?:SKILL_DIR|PLUGIN_(?:ROOT|DATA|OPTION_\w+)|PROJECT_DIR|CONFIG_DIR|CODE_\w+)")
_SKILL_VARIABLE = re.compile(r"skill.?(?:dir|root|path)|base.?dir", re.IGNORECASE)
_BUNDLED_DIRECTORIES = frozenset({"references", "reference", "scripts"})
_SAMPLE_DIRECTORY = re.compile(r"(?:^|/)(?:assets|templates?|examples?|samples?|fixtures|tests?)/|template[^/]*$")
_PLACEHOLDER = re.compile(
    r"[<>{}$*\[\]|…]|\.\.\.|path/to|(?:^|[/_-])(?:foo|bar|baz|my|your|example|xxx+|[XYN]+|YYYY)(?:[/._-]|$)"
    r"|(?:^|/)(?:file(?:name)?|name|script|path|topic|other|[xy])\d?\.\w+$"
)
_GENERATED_PATH = re.compile(
    r"(?:^|/)(?:node_modules|\.?venv|dist|build|out(?:puts?)?|tmp|logs?|\.?cache|\.env)(?:/|$)"
)
_USER_PROJECT_FILE = re.compile(r"(?:AGENTS|CLAUDE|GEMINI|SKILL|CONTRIBUTING)\.md")
_AUTHORING_SKILL_NAME = re.compile(
    r"^(?=.*(?:skill|plugin|command|hook))(?=.*(?:creat|writ|author|develop|build|generat|structure))", re.IGNORECASE
)
_FILE_SUFFIX = re.compile(r"\w\.[A-Za-z]\w{0,4}$")


@dataclass(frozen=True)
class Reference:
    source_path: str
    mention: Mention
    target: str | None  # the repository path that `mention` resolves to

    @property
    def location(self) -> Location:
        return locate_line(self.source_path, self.mention.line)


def collect_references(component: Component, get_outline: Callable[[str], MarkdownOutline]) -> list[Reference]:
    """Return the references in the entry file of `component`, and in its Markdown files that those lead to."""
    references = []
    source_paths = [component.entry_path] if component.entry_path in component.files else []
    unvisited_paths = {path for path in component.files if is_markdown_path(path)} - {component.entry_path}
    for source_path in source_paths:
        for mention in get_outline(component.files[source_path].text).mentions:
            reference = resolve_mention(component, source_path, mention)
            references.append(reference)
            if reference.target in unvisited_paths:
                unvisited_paths.remove(reference.target)
                source_paths.append(reference.target)
    return references


def resolve_mention(component: Component, source_path: str, mention: Mention) -> Reference:
    candidates = _list_candidates(component, source_path, mention)
    return Reference(source_path, mention, next((path for path in candidates if may_exist(component.tree, path)), None))


def check_references(
    component: Component, references: Sequence[Reference], previous: Component | None
) -> Iterator[Violation]:
    """Check `references`. `previous` is the parent's version of `component`, in which a deleted target existed."""
    for reference in references:
        if violation := _check_variable(component, reference):
            yield violation
        if reference.target is not None:
            continue
        if previous and _was_deleted(component, reference, previous):
            yield _build_missing_path(reference, Severity.HOLD, "which this change deletes or moves")
        elif (severity := _classify_unresolved(component, reference)) and not _was_written(reference, previous):
            yield _build_missing_path(reference, severity, "which does not exist")


def is_sample_path(component: Component, path: str) -> bool:
    """Return whether `path` is a template, example or test of `component`, which need not work where it is."""
    return bool(_SAMPLE_DIRECTORY.search(path.removeprefix(f"{component.directory}/")))


def _get_variable_name(mention: Mention) -> str:
    return mention.variable.strip("${}<>")


def _list_candidates(component: Component, source_path: str, mention: Mention) -> list[str]:
    """Return the repository paths that `mention` may denote, in order of precedence."""
    variable = _get_variable_name(mention)
    ancestors = list(iter_ancestors(component.directory))
    if variable.endswith("PLUGIN_ROOT"):
        directories = list(component.plugin_roots or ancestors)
    elif variable == "CLAUDE_SKILL_DIR":
        directories = [component.directory]
    elif variable and not (component.kind is ComponentKind.SKILL and _SKILL_VARIABLE.search(variable)):
        directories = []
    else:
        directories = [posixpath.dirname(source_path), *ancestors]
    return [join_path(directory, mention.path) for directory in dict.fromkeys(directories)]


def _was_deleted(component: Component, reference: Reference, previous: Component) -> bool:
    """Return whether the unresolved `reference` denotes a file that `previous` had, or could reach."""
    mention = reference.mention
    is_explicit = mention.usage is Usage.LINK or bool(mention.variable) or mention.path.startswith("../")
    if not is_explicit and "/" not in mention.path:
        is_generic = is_project_document(mention.path) or _USER_PROJECT_FILE.fullmatch(mention.path)
        if is_generic or _has_path_suffix(list(component.files), mention.path):
            return False
    relative_source = posixpath.relpath(reference.source_path, component.directory or ".")
    for path in _list_candidates(previous, join_path(previous.directory, relative_source), mention):
        if path in previous.files:
            return True
        # Any other path may denote a file of the user's project that this repository also had.
        if (is_explicit or mention.usage.is_run) and previous.tree.has_file(path):
            return True
    return False


def _was_written(reference: Reference, previous: Component | None) -> bool:
    """Return whether the entry file of `previous` already had the path, in whatever context."""
    entry_file = previous.files.get(previous.entry_path) if previous else None
    whole_path = rf"(?<![\w./-]){re.escape(reference.mention.text)}(?![\w-])"
    return bool(
        entry_file and reference.mention.text.encode() in entry_file.content and re.search(whole_path, entry_file.text)
    )


def _classify_unresolved(component: Component, reference: Reference) -> Severity | None:
    """Return the severity of a path that never existed, or None if it is not a reference to a bundled file."""
    mention = reference.mention
    if component.kind is ComponentKind.PLUGIN:
        is_bundled = _get_variable_name(mention).endswith("PLUGIN_ROOT") and mention.usage.is_run
        return Severity.HOLD if is_bundled and not _GENERATED_PATH.search(mention.path) else None
    if _PLACEHOLDER.search(mention.path) or _GENERATED_PATH.search(mention.path) or mention.is_example:
        return None
    if is_sample_path(component, reference.source_path) or not _FILE_SUFFIX.search(mention.path):
        return None
    if not _list_candidates(component, reference.source_path, mention):
        return None

    is_in_entry_file = reference.source_path == component.entry_path
    first_directory = mention.path.removeprefix("./").rpartition("/")[0].partition("/")[0]
    has_directory = bool(
        first_directory and component.tree.list_entries(join_path(component.directory, first_directory))
    )
    if mention.usage is Usage.LINK:
        is_bundled = has_directory or first_directory in (*_BUNDLED_DIRECTORIES, "", "..") or bool(mention.variable)
        return Severity.HOLD if is_bundled and is_in_entry_file else Severity.NOTE
    if not is_in_entry_file:
        return None
    # A skill about writing skills names the files of other skills, in the same words as its own.
    is_instruction = mention.usage is not Usage.TEXT and not _AUTHORING_SKILL_NAME.search(component.label)
    severity = Severity.HOLD if is_instruction else Severity.NOTE
    if mention.variable:
        return severity
    if component.kind is ComponentKind.COMMAND or first_directory not in _BUNDLED_DIRECTORIES:
        return None
    if _has_path_suffix(component.tree.paths, mention.path.removeprefix("./")):
        return None  # The text may be describing another skill's file.
    return severity if has_directory or first_directory != "scripts" else Severity.NOTE


def _has_path_suffix(paths: Sequence[str], suffix: str) -> bool:
    return any(path.endswith(f"/{suffix}") for path in paths)


def _build_missing_path(reference: Reference, severity: Severity, predicate: str) -> Violation:
    mention = reference.mention
    verb = "runs" if mention.usage.is_run else "refers to"
    return Violation(
        Reason.LINT_MISSING_PATH,
        severity,
        posixpath.normpath(mention.path),
        reference.location,
        f"{reference.source_path} {verb} {mention.text}, {predicate}.",
        "Correct the path, add the file, or remove the reference.",
    )


def _check_variable(component: Component, reference: Reference) -> Violation | None:
    mention = reference.mention
    name = _get_variable_name(mention)
    if not mention.variable.startswith("$") or not name.startswith("CLAUDE_"):
        return None
    if reference.source_path != component.entry_path and component.kind is not ComponentKind.PLUGIN:
        return None
    if name == "CLAUDE_PLUGIN_ROOT" and not component.plugin_roots and component.directory.startswith(".claude/"):
        cause = "which is defined only in a plugin"
    elif not _DEFINED_VARIABLE.fullmatch(name):
        cause = "which no client defines"
    else:
        return None
    is_assigned = any(f"{name}=".encode() in file.content for file in component.files.values())
    if is_assigned or (mention.is_example and reference.target is None):
        return None
    return Violation(
        Reason.LINT_UNDEFINED_VARIABLE,
        Severity.HOLD,
        name,
        reference.location,
        f"{component.label} uses {mention.variable}, {cause}. The path {mention.text} resolves to nothing.",
        "Use ${CLAUDE_SKILL_DIR}, or a path relative to the skill's directory.",
        CLAUDE_CODE,
    )
