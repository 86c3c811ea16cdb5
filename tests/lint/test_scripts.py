import shutil

import pytest

from tests.support.git_repository import Executable
from tests.support.static_checks import build_skill, lint_change, summarize_findings

SCRIPTS = "skills/report/scripts"
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
OLD_NODE = r"""#!/bin/sh
[ "$1" = --version ] && echo v18.0.0 && exit 0
read -r keyword rest
[ "$keyword" != using ] && exit 0
printf '[stdin]:1\nSyntaxError: Unexpected identifier\n' >&2
exit 1
"""


def lint_script(directory, command, name, old, new, other_files=None):
    parent = build_skill(f"Run `{command}`.\n") | {f"{SCRIPTS}/{name}": old}
    return lint_change(directory, parent, {f"{SCRIPTS}/{name}": new, **(other_files or {})})


@pytest.mark.parametrize(
    ("command", "name", "new", "expected"),
    [
        ("python scripts/a.py", "a.py", "x = 1\n  y = 2\n", "regression lint_syntax_error {}:2"),
        ("bash scripts/a.sh", "a.sh", "echo\nfi\n", "regression lint_syntax_error {}:2"),
        pytest.param(
            "node scripts/a.js", "a.js", "import 'a';\nf(;\n", "regression lint_syntax_error {}:2", marks=needs_node
        ),
        ("make", "a.py", "x = (\n", "held lint_syntax_error {}:2"),
        ("python scripts/a.py", "a.py", '# requires-python = ">=3.99"\nx ?= 1\n', "held lint_syntax_error {}:2"),
        ("python scripts/a.py", "a.py", "os.getcwd()  # noqa\n", "held lint_undefined_name {}:1"),
        ("bash scripts/a.sh", "a.sh", "if true; then\r\n  echo\r\nfi\r\n", "held lint_crlf {}:1"),
    ],
)
def test_broken_script_is_reported(tmp_path, command, name, new, expected):
    result = lint_script(tmp_path, command, name, "\n", new)
    assert summarize_findings(result) == [expected.format(f"{SCRIPTS}/{name}")]


@pytest.mark.parametrize(
    ("command", "name", "new"),
    [
        ("python scripts/a.py", "a.py", "lazy import os\r\nprint(t'{os}')\r\n"),
        ("python scripts/a.py", "a.py", "from __future__ import annotations\ndef f(path: Path): ...\n"),
        ("python scripts/a.py", "a.py", "globals().update(main=print)\nmain()\n"),
        ("python2 scripts/a.py", "a.py", "print 'total'\n"),
        ("bash scripts/a.sh", "a.sh", "shopt -s extglob\nls !(a|b)\n"),
        ("zsh scripts/a.sh", "a.sh", "for x (a b) echo $x\n"),
        ("bun scripts/a.js", "a.js", "const a = <b />;\n"),
        ("node scripts/a.js", "a.js", "import 'a';\nawait 1;\n"),
        ("node scripts/a.js", "a.js", "require('a');\nwith (a) {}\nreturn;\n"),
    ],
)
def test_script_that_its_interpreter_accepts_has_no_finding(tmp_path, command, name, new):
    assert lint_script(tmp_path, command, name, "\n", new).findings == ()


def test_inherited_syntax_error_blocks_only_once_the_skill_runs_the_script(tmp_path):
    assert lint_script(tmp_path / "edited", "python scripts/a.py", "a.py", "(\n", "\n(\n").findings == ()
    parent = build_skill() | {f"{SCRIPTS}/a.py": "(\n"}
    result = lint_change(tmp_path / "run", parent, build_skill("Run `python scripts/a.py`.\n"))
    assert result.blocked_directories == {"skills/report"}


def test_syntax_error_in_an_imported_module_blocks(tmp_path):
    result = lint_script(tmp_path, "python scripts/a.py", "a.py", "\n", "import b\n", {f"{SCRIPTS}/b.py": "def\n"})
    assert summarize_findings(result) == [f"regression lint_syntax_error {SCRIPTS}/b.py:1"]


@pytest.mark.parametrize(("command", "expected_count"), [("./scripts/a.sh", 1), ("bash ./scripts/a.sh", 0)])
def test_executable_bit_matters_only_for_direct_execution(tmp_path, command, expected_count):
    result = lint_script(tmp_path, command, "a.sh", Executable("#!/bin/sh\n"), "#!/bin/sh\n")
    assert [finding.reason_code for finding in result.findings] == ["lint_not_executable"] * expected_count


def test_linters_execute_nothing_and_ignore_configuration(tmp_path, monkeypatch):
    marker = tmp_path / "marker"
    preload = tmp_path / "preload.cjs"
    preload.write_text(f"require('fs').writeFileSync('{marker}', '')")
    monkeypatch.setenv("NODE_OPTIONS", f"--require {preload}")
    head = {
        "ruff.toml": 'builtins = ["os"]\n',
        f"{SCRIPTS}/a.py": "# ruff: noqa\nos.getcwd()\n",
        f"{SCRIPTS}/a.sh": f"set +n\ntouch {marker}\n",
        f"{SCRIPTS}/a.cjs": preload.read_text(),
    }
    result = lint_change(tmp_path / "repository", build_skill(), head)
    assert summarize_findings(result) == [f"held lint_undefined_name {SCRIPTS}/a.py:2"]
    assert not marker.exists()


@pytest.mark.parametrize("is_installed", [True, False])
def test_old_or_missing_node_does_not_block(tmp_path, monkeypatch, is_installed):
    bin_directory = tmp_path / "bin"
    bin_directory.mkdir()
    (bin_directory / "git").symlink_to(shutil.which("git"))
    if is_installed:
        node = bin_directory / "node"
        node.write_text(OLD_NODE)
        node.chmod(0o755)
    monkeypatch.setenv("PATH", str(bin_directory))
    result = lint_script(tmp_path / "repository", "node scripts/a.js", "a.js", "\n", "using a = null;\n")
    assert [finding.outcome for finding in result.findings] == (["held"] if is_installed else [])
    assert is_installed or "was not checked" in result.notes[0].text
