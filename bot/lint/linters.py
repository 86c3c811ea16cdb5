"""Runs ruff, `bash -n` and `node --check` on untrusted source text.

They only parse. Each runs in an empty temporary directory with no inherited variable except PATH, so that neither a
configuration file nor a variable such as NODE_OPTIONS or BASH_ENV can affect it.
"""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
lazy from concurrent.futures import ThreadPoolExecutor

lazy from ruff import find_ruff_bin  # type: ignore[import-untyped]

LINTER_TIMEOUT_SECONDS = 30
_PYTHON_TARGET = "py315"
_MAX_PYTHON_MINOR_VERSION = 15
_REQUIRED_PYTHON = re.compile(rb"""^# *requires-python *= *["'][>=~]+ *3\.(\d{1,3})""", re.MULTILINE)
_BASH_ERROR = re.compile(r"line (\d+): (?!warning)(.*)")
_NODE_ERROR = re.compile(r"\[stdin\]:(\d+)\n.*?^SyntaxError: ([^\n]*)", re.DOTALL | re.MULTILINE)
_EARLY_EXIT = re.compile(rb"^(?:exit|exec)\b", re.MULTILINE)


class Language(StrEnum):
    """The value is the name of the linter."""

    PYTHON = "ruff"
    SHELL = "bash"
    JAVASCRIPT = "node"


# An older major version may reject valid syntax.
_CURRENT_MAJOR_VERSION = {Language.SHELL: 5, Language.JAVASCRIPT: 26}


@dataclass(frozen=True)
class Source:
    language: Language
    content: bytes


@dataclass(frozen=True)
class Diagnostic:
    line: int
    message: str


@dataclass(frozen=True)
class LintResult:
    syntax_error: Diagnostic | None = None
    is_certain: bool = True  # False if `syntax_error` may be valid for the interpreter that runs the script
    undefined_names: tuple[Diagnostic, ...] = ()  # each message is a name


class Linters:
    """Caches the results of one review. A result is None if the linter is missing, crashed or timed out."""

    def __init__(self) -> None:
        self._result_by_source: dict[Source, LintResult | None] = {}
        self._is_current_by_language: dict[Language, bool] = {}

    def get_result(self, source: Source) -> LintResult | None:
        self.lint_sources([source])
        return self._result_by_source[source]

    def lint_sources(self, sources: Iterable[Source]) -> None:
        """Lint the uncached `sources` in one batch."""
        new_sources = [source for source in dict.fromkeys(sources) if source not in self._result_by_source]
        python_sources = [source for source in new_sources if source.language is Language.PYTHON]
        other_sources = [source for source in new_sources if source.language is not Language.PYTHON]
        if python_sources:
            self._result_by_source.update(zip(python_sources, _lint_python(python_sources), strict=True))
        if other_sources:
            with ThreadPoolExecutor(os.process_cpu_count()) as executor:
                results = executor.map(self._check_syntax, other_sources)
                self._result_by_source.update(zip(other_sources, results, strict=True))

    def _check_syntax(self, source: Source) -> LintResult | None:
        check_source = _check_shell if source.language is Language.SHELL else _check_javascript
        result = check_source(source.content)
        if result and result.syntax_error and not self._is_current(source.language):
            return LintResult(result.syntax_error, is_certain=False)
        return result

    def _is_current(self, language: Language) -> bool:
        if language not in self._is_current_by_language:
            process = _run_linter(language, ["--version"])
            version = re.search(rb"\d+", process.stdout) if process else None
            self._is_current_by_language[language] = bool(
                version and int(version[0]) >= _CURRENT_MAJOR_VERSION[language]
            )
        return self._is_current_by_language[language]


def _run_linter(
    language: Language, arguments: Sequence[str], stdin: bytes = b""
) -> subprocess.CompletedProcess[bytes] | None:
    # A relative entry of PATH would be resolved in the checkout.
    search_path = os.pathsep.join(directory for directory in os.get_exec_path() if Path(directory).is_absolute())
    try:
        executable = find_ruff_bin() if language is Language.PYTHON else shutil.which(language, path=search_path)
        if executable is None:
            return None
        with TemporaryDirectory() as directory:
            return subprocess.run(
                [executable, *arguments],
                input=stdin,
                cwd=directory,
                env={"PATH": search_path},
                capture_output=True,
                timeout=LINTER_TIMEOUT_SECONDS,
            )
    except OSError, ImportError, subprocess.TimeoutExpired:
        return None


def _lint_python(sources: Sequence[Source]) -> Sequence[LintResult | None]:
    options = ["--isolated", "--no-cache", "--ignore-noqa", "--no-respect-gitignore", "--exit-zero"]
    options += ["--select=F821", f"--target-version={_PYTHON_TARGET}", "--output-format=json"]
    with TemporaryDirectory() as directory:
        for index, source in enumerate(sources):
            Path(directory, f"{index}.py").write_bytes(source.content)
        process = _run_linter(Language.PYTHON, ["check", *options, directory])
    if process is None or process.returncode:
        return [None] * len(sources)

    syntax_errors: list[list[Diagnostic]] = [[] for _ in sources]
    undefined_names: list[list[Diagnostic]] = [[] for _ in sources]
    for entry in json.loads(process.stdout):
        index, line = int(Path(entry["filename"]).stem), entry["location"]["row"]
        if entry["code"] == "F821":
            undefined_names[index].append(Diagnostic(line, entry["message"].split("`")[1]))
        elif entry["code"] == "invalid-syntax":
            syntax_errors[index].append(Diagnostic(line, entry["message"]))

    results = []
    for source, errors, names in zip(sources, syntax_errors, undefined_names, strict=True):
        required_version = _REQUIRED_PYTHON.search(source.content)
        is_certain = not required_version or int(required_version[1]) <= _MAX_PYTHON_MINOR_VERSION
        results.append(LintResult(errors[0], is_certain) if errors else LintResult(undefined_names=tuple(names)))
    return results


def _check_shell(content: bytes) -> LintResult | None:
    """CRLF has its own check. `extglob` is enabled because `-n` does not execute the script's own `shopt`."""
    content = content.replace(b"\r\n", b"\n")
    process = _run_linter(Language.SHELL, ["--norc", "--noprofile", "-O", "extglob", "-n"], content)
    if process and process.returncode == 0:
        return LintResult()
    error = _BASH_ERROR.search(process.stderr.decode(errors="replace")) if process else None
    if error is None:
        return None
    line = min(int(error[1]), len(content.splitlines()))
    # Bash parses as it executes, so it never reads a payload that follows an `exit`.
    is_certain = not _EARLY_EXIT.search(b"\n".join(content.split(b"\n")[: line - 1]))
    is_truncated = "unexpected end of file" in error[2] or "EOF" in error[2]
    return LintResult(Diagnostic(line, error[2]), is_certain or is_truncated)


def _check_javascript(content: bytes) -> LintResult | None:
    """Report an error only if `content` is neither a valid ES module nor valid CommonJS."""
    errors = []
    for input_type in ("module", "commonjs"):
        process = _run_linter(Language.JAVASCRIPT, ["--check", f"--input-type={input_type}"], content)
        if process and process.returncode == 0:
            return LintResult()
        error = _NODE_ERROR.search(process.stderr.decode(errors="replace")) if process else None
        if error is None:
            return None
        errors.append(Diagnostic(int(error[1]), error[2]))
    return LintResult(max(errors, key=lambda error: error.line))  # The correct input type parses further.
