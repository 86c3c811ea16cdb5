"""Checks of a component's scripts: syntax, undefined names, the executable bit and line endings."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.domain.digest import compute_digest
from bot.domain.files import File, Location
from bot.domain.outcomes import Reason
from bot.lint.components import Component, join_path, try_read_file
from bot.lint.linters import Language, Linters, LintResult, Source
from bot.lint.mentions import Usage
from bot.lint.python_names import find_evaluated_names
from bot.lint.references import Reference, is_sample_path
from bot.lint.violations import Severity, Violation, locate_line
from bot.skills.references import extract_path_references

_POSIX_CLIENTS = ("all clients on Linux and macOS",)
_LANGUAGE_BY_SUFFIX = {
    ".py": Language.PYTHON,
    **dict.fromkeys((".sh", ".bash"), Language.SHELL),
    **dict.fromkeys((".js", ".mjs", ".cjs"), Language.JAVASCRIPT),
}
_LANGUAGE_BY_INTERPRETER = {
    **dict.fromkeys(("python", "python3", "uv"), Language.PYTHON),
    **dict.fromkeys(("bash", "sh", "source"), Language.SHELL),
    "node": Language.JAVASCRIPT,
}
_DYNAMIC_DEFINERS = ("exec", "globals")  # these can define names that no linter sees
_SHEBANG = re.compile(rb"(?:\xef\xbb\xbf)?#! *\S*/(?:env +(?:-\S+ +)*)?(\w+)")
_UNCONDITIONAL_IMPORT = re.compile(r"^(?:import|from|source|\.|\} from|(?:const|let|var) .*require\().*", re.MULTILINE)


@dataclass(frozen=True)
class Script:
    file: File
    language: Language | None  # None if no linter reads it
    usages: frozenset[Usage]
    is_sample: bool

    @property
    def is_run(self) -> bool:
        return any(usage.is_run for usage in self.usages)

    @property
    def name(self) -> str:
        return posixpath.basename(self.file.path)

    @property
    def source(self) -> Source | None:
        return Source(self.language, self.file.content) if self.language else None


def collect_scripts(component: Component, references: Sequence[Reference]) -> list[Script]:
    """Return the scripts that `component` owns or runs, and the modules that the latter import."""
    files = dict(component.files)
    usages_by_path: dict[str, set[Usage]] = defaultdict(set)
    interpreter_by_path = {}
    for reference in references:
        path, mention = reference.target, reference.mention
        if path and mention.usage.is_run and (file := try_read_file(component.tree, path)):
            files[path] = file
            usages_by_path[path].add(mention.usage)
            if mention.interpreter:
                interpreter_by_path[path] = mention.interpreter

    run_paths = [path for path in usages_by_path if _detect_language(files[path], interpreter_by_path.get(path, ""))]
    for path in run_paths:
        for module in _iter_imported_files(component, files[path]):
            if module.path not in usages_by_path:
                files[module.path] = module
                usages_by_path[module.path].add(Usage.INTERPRETED)
                run_paths.append(module.path)

    scripts = []
    for path, file in files.items():
        language = _detect_language(file, interpreter_by_path.get(path, ""))
        if language or file.content.startswith(b"#!"):
            scripts.append(Script(file, language, frozenset(usages_by_path[path]), is_sample_path(component, path)))
    return scripts


def check_script(
    component: Component, script: Script, linters: Linters, previous: Script | None = None
) -> Iterator[Violation]:
    """Check `script`. `previous` is its version in the parent."""
    yield from _check_executable_bit(component, script, previous)
    yield from _check_line_endings(script)
    if script.source is None:
        return
    result = linters.get_result(script.source)
    if result is None:
        message = f"{script.file.path} was not checked for syntax errors: {script.language} is missing or failed."
        subject = compute_digest(script.name, script.file.content)
        yield Violation(Reason.LINT_NOT_CHECKED, Severity.NOTE, subject, Location(script.file.path), message)
    else:
        yield from _check_syntax(script, result)
        yield from _check_undefined_names(script, result)


def _detect_language(file: File, interpreter: str) -> Language | None:
    """Return the language of `file`. The `interpreter` that runs it overrides its shebang, and that its suffix."""
    if b"\0" in file.content[:8000]:
        return None
    shebang = _SHEBANG.match(file.content)
    suffix = posixpath.splitext(file.path)[1]
    if suffix and suffix not in _LANGUAGE_BY_SUFFIX:
        return None
    if name := re.match(r"\w+", interpreter or (shebang[1].decode() if shebang else "")):
        return _LANGUAGE_BY_INTERPRETER.get(name[0])
    return _LANGUAGE_BY_SUFFIX.get(suffix)


def _iter_imported_files(component: Component, file: File) -> Iterator[File]:
    import_lines = "\n".join(_UNCONDITIONAL_IMPORT.findall(file.text))
    for reference in extract_path_references(file.path, import_lines, include_bare_names=True):
        relative_path = re.sub(r"^[^/]*[${}][^/]*/|^/", "", reference)  # as in `source "$SCRIPT_DIR/lib.sh"`
        if module := try_read_file(component.tree, join_path(posixpath.dirname(file.path), relative_path)):
            yield module


def _check_executable_bit(component: Component, script: Script, previous: Script | None) -> Iterator[Violation]:
    if script.file.executable:
        return
    has_lost_bit = previous is not None and previous.file.executable
    if Usage.EXECUTED not in script.usages and not (has_lost_bit and script.usages == {Usage.RUN_IN_PROSE}):
        return
    entry_file = component.files.get(component.entry_path)
    if entry_file and re.search(rf"chmod .{{0,200}}(?:{re.escape(script.name)}|\*)", entry_file.text):
        return
    path = script.file.path
    yield Violation(
        Reason.LINT_NOT_EXECUTABLE,
        Severity.HOLD,
        script.name,
        Location(path),
        f"{path} is not executable, but {component.label} runs it directly.",
        f"Run `git add --chmod=+x` on {path}, or name its interpreter in the command.",
        _POSIX_CLIENTS,
    )


def _check_line_endings(script: Script) -> Iterator[Violation]:
    """A shell reads CR as part of a word. Other interpreters accept it, but the kernel does not in a shebang."""
    content, path = script.file.content, script.file.path
    first_line = content.partition(b"\n")[0]
    if script.language is Language.SHELL and b"\r\n" in content:
        is_run = script.is_run
    elif first_line.startswith(b"#!") and first_line.endswith(b"\r"):
        is_run = Usage.EXECUTED in script.usages
    else:
        return
    yield Violation(
        Reason.LINT_CRLF,
        Severity.HOLD if is_run else Severity.NOTE,
        script.name,
        locate_line(path, content.count(b"\n", 0, content.find(b"\r\n")) + 1),
        f"{path} has CRLF line endings, so a shell cannot run it.",
        "Save it with LF line endings, and set `eol=lf` for it in .gitattributes.",
        _POSIX_CLIENTS,
    )


def _check_syntax(script: Script, result: LintResult) -> Iterator[Violation]:
    error, path = result.syntax_error, script.file.path
    if error is None:
        return
    # A .js file that node is not known to run may be JSX, or the body of a function that a host supplies.
    is_ambiguous = script.language is Language.JAVASCRIPT and script.usages <= {Usage.RUN_IN_PROSE}
    if script.is_run and result.is_certain and not is_ambiguous:
        severity = Severity.BLOCK
    elif script.is_run or not (script.is_sample or is_ambiguous):
        severity = Severity.HOLD
    else:
        severity = Severity.NOTE
    message = f"{path} has a syntax error. Line {error.line}: {error.message.rstrip('.')}."
    if not result.is_certain:
        message += f" The installed {script.language} may not support syntax that is valid where the script runs."
    location = locate_line(path, error.line)
    yield Violation(Reason.LINT_SYNTAX_ERROR, severity, script.name, location, message, "Correct the syntax.")


def _check_undefined_names(script: Script, result: LintResult) -> Iterator[Violation]:
    if not result.undefined_names:
        return
    evaluated_names = find_evaluated_names(script.file.content)
    if any(name in _DYNAMIC_DEFINERS for name, _ in evaluated_names):
        evaluated_names = set()
    for diagnostic in result.undefined_names:
        name, path = diagnostic.message, script.file.path
        can_raise = (name, diagnostic.line) in evaluated_names and (script.is_run or not script.is_sample)
        yield Violation(
            Reason.LINT_UNDEFINED_NAME,
            Severity.HOLD if can_raise else Severity.NOTE,
            f"{script.name}:{name}",
            locate_line(path, diagnostic.line),
            f"{path} uses the undefined name {name}.",
            f"Import or define {name}.",
        )
