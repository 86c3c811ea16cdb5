"""The paths that a script computes from its own location, such as `Path(__file__).parents[2] / "lib"`."""

import posixpath
import re
from collections.abc import Mapping

MAX_LINE_LENGTH = 400  # a longer line is minified code or data
_MAX_VARIABLES = 100
_MAX_PATHS = 100

# Each value is relative to the directory of the script.
_SCRIPT_FILE = "script"
_PATH_BY_ANCHOR = {
    "__file__": _SCRIPT_FILE,
    "__FILE__": _SCRIPT_FILE,
    "__filename": _SCRIPT_FILE,
    "import.meta.url": _SCRIPT_FILE,
    "import.meta.filename": _SCRIPT_FILE,
    "BASH_SOURCE": _SCRIPT_FILE,
    "$0": _SCRIPT_FILE,
    "__dirname": ".",
    "__dir__": ".",
    "import.meta.dirname": ".",
    "PSScriptRoot": ".",
}
_IDENTIFIER = re.compile(r"import\.meta\.\w+|\$0|[A-Za-z_]\w*")
_ASSIGNMENT = re.compile(r"\s*(?:(?:const|let|var|export|local|readonly)\s+)*\$?(\w+)\s*(?::[\w .]+)?=(?!=)(.*)")
_DIRNAME_CALL = re.compile(r"\bdirname\b")
# Python's `.parent` or `.parents[N]`, a quoted path segment, or a path that follows a shell expansion.
_PATH_STEP = re.compile(
    r"""\.parents\[(?P<index>\d)\]|(?P<parent>\.parent\b)"""
    r"""|[/,+(]\s*f?["'`](?P<quoted>[\w./@-]+)(?P<terminator>["'`{$])|(?:^|[)}"])(?P<appended>/[\w./@-]+)"""
)


def extract_computed_paths(text: str) -> set[str]:
    """Return the paths that the script `text` derives from its location, relative to its directory.

    Lines are evaluated one at a time, and variables are followed. A path with a dynamic part gives its directory.
    """
    if not any(anchor in text for anchor in _PATH_BY_ANCHOR):
        return set()
    path_by_name = dict(_PATH_BY_ANCHOR)
    paths: set[str] = set()
    for line in text.splitlines():
        if len(line) > MAX_LINE_LENGTH:
            continue
        assignment = _ASSIGNMENT.match(line)
        path = _evaluate_expression(assignment[2] if assignment else line, path_by_name)
        if path is None:
            continue
        if assignment and len(path_by_name) < _MAX_VARIABLES:
            path_by_name[assignment[1]] = path
        if path.startswith("..") and len(paths) < _MAX_PATHS:
            paths.add(path)
    return paths


def _evaluate_expression(expression: str, path_by_name: Mapping[str, str]) -> str | None:
    """Return the path that `expression` derives from the first name in `path_by_name` that it uses."""
    name = next((match for match in _IDENTIFIER.finditer(expression) if match[0] in path_by_name), None)
    if name is None:
        return None
    components = [path_by_name[name[0]]]
    components += [".."] * len(_DIRNAME_CALL.findall(expression[: name.start()]))
    for step in _PATH_STEP.finditer(expression[name.end() :]):
        if step["index"] or step["parent"]:
            components += [".."] * (int(step["index"] or 0) + 1)
        elif step["terminator"] in ("{", "$"):
            components.append(posixpath.dirname(step["quoted"]))
            break
        else:
            components.append(step["quoted"] or step["appended"])
    return posixpath.normpath("/".join(components))
