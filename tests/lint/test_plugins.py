import pytest

from tests.support.git_repository import Executable, build_skill_md
from tests.support.static_checks import SKILL_PATH, build_skill, lint_change, summarize_findings

PLUGIN_PATH = ".claude-plugin/plugin.json"
MARKETPLACE_PATH = ".claude-plugin/marketplace.json"
PLUGIN = build_skill() | {"skills/audit/SKILL.md": build_skill_md("audit"), PLUGIN_PATH: {"name": "work"}}


def build_marketplace(**fields):
    plugins = [{"name": "work", "source": "./", **fields}]
    return {MARKETPLACE_PATH: {"name": "market", "owner": {"name": "owner"}, "plugins": plugins}}


def build_hooks(command, event="Stop"):
    return {"hooks/hooks.json": {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}}


def list_reason_codes(result):
    return [finding.reason_code for finding in result.findings]


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ({PLUGIN_PATH: '{\n"name": "work",\n}'}, f"lint_invalid_manifest {PLUGIN_PATH}:2"),
        ({PLUGIN_PATH: "[" * 100_000}, f"lint_invalid_manifest {PLUGIN_PATH}:1"),
        ({PLUGIN_PATH: {"name": "work", "author": "someone"}}, f"lint_invalid_manifest {PLUGIN_PATH}:3"),
        ({PLUGIN_PATH: {"name": "work", "skills": "skills"}}, f"lint_invalid_manifest {PLUGIN_PATH}:3"),
        ({PLUGIN_PATH: {"name": "work", "commands": ["./a.md"]}}, f"lint_manifest_path_missing {PLUGIN_PATH}:4"),
        (build_marketplace(source="./work"), f"lint_manifest_path_missing {MARKETPLACE_PATH}:9"),
        ({".mcp.json": "{"}, "lint_invalid_manifest .mcp.json:1"),
    ],
)
def test_invalid_manifest_blocks(tmp_path, head, expected):
    assert summarize_findings(lint_change(tmp_path, PLUGIN, head)) == [f"regression {expected}"]


@pytest.mark.parametrize(
    "head",
    [
        {PLUGIN_PATH: '\ufeff{"name": "work",\r\n"unknown": 1}'},
        {PLUGIN_PATH: {"name": "work", "skills": ["./skills/report"]}},
        build_marketplace(source={"source": "github", "repo": "owner/work"}),
        {"grafana/plugin.json": "{"},
    ],
)
def test_loadable_manifest_has_no_finding(tmp_path, head):
    assert lint_change(tmp_path, PLUGIN, head).findings == ()


def test_deleting_a_listed_skill_blocks_and_unlisting_a_skill_holds(tmp_path):
    parent = PLUGIN | build_marketplace(skills=["./skills/report", "./skills/audit"])
    deletion, unlisting = {"skills/audit/SKILL.md": None}, build_marketplace(skills=["./skills/report"])
    assert list_reason_codes(lint_change(tmp_path / "a", parent, deletion)) == ["lint_manifest_path_missing"]
    assert list_reason_codes(lint_change(tmp_path / "b", parent, unlisting)) == ["lint_skill_unlisted"]
    assert lint_change(tmp_path / "c", parent, deletion | unlisting).findings == ()


@pytest.mark.parametrize(
    "head",
    [
        build_hooks("date"),
        {".mcp.json": {"mcpServers": {"clock": {"command": "date"}}}},
        build_skill("Today: !`date`\n"),
        build_skill("```!\ndate\n```\n"),
        build_skill(extra="hooks:\n  Stop:\n    - hooks:\n        - {type: command, command: date}\n"),
    ],
)
def test_new_automatic_code_is_held_unless_a_trusted_author_adds_its_component(tmp_path, head):
    assert list_reason_codes(lint_change(tmp_path / "a", PLUGIN, head)) == ["lint_automatic_code"]
    listed = lint_change(tmp_path / "b", {}, PLUGIN | head)
    assert listed.findings == () and "“date”" in listed.notes[0].text
    untrusted = lint_change(tmp_path / "c", {}, PLUGIN | head, author_has_write_access=False)
    assert list_reason_codes(untrusted) == ["lint_automatic_code"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("Use `` !`command` `` here.", ["lint_inline_command_fails"]),
        ("Status: !`echo (`", ["lint_inline_command_fails"]),
        ("Compare `a !` with `b`. Done!`code`", []),
    ],
)
@pytest.mark.parametrize("path", [SKILL_PATH, ".claude/commands/report.md"])
def test_failing_inline_command_is_held_in_a_new_skill_or_command(tmp_path, path, body, expected):
    assert list_reason_codes(lint_change(tmp_path, {}, {path: build_skill_md("report", body)})) == expected


def test_more_inline_commands_than_the_limit_are_held_even_in_a_new_skill(tmp_path):
    assert list_reason_codes(lint_change(tmp_path, {}, build_skill("!`date`\n" * 1000))) == ["lint_not_checked"]


def test_script_of_a_hook_is_checked(tmp_path):
    parent = PLUGIN | build_hooks('"${CLAUDE_PLUGIN_ROOT}/hooks/a.sh"') | {"hooks/a.sh": Executable("date\n")}
    assert list_reason_codes(lint_change(tmp_path / "a", parent, {"hooks/a.sh": None})) == ["lint_missing_path"]
    assert list_reason_codes(lint_change(tmp_path / "b", parent, {"hooks/a.sh": "date\n"})) == ["lint_not_executable"]
    edit = {"hooks/a.sh": Executable("uptime\n")}
    assert lint_change(tmp_path / "c", parent, edit).findings == ()
    untrusted = lint_change(tmp_path / "d", parent, edit, author_has_write_access=False)
    assert list_reason_codes(untrusted) == ["lint_automatic_code"]


def test_removing_a_hook_that_can_deny_a_tool_call_is_held(tmp_path):
    result = lint_change(tmp_path, PLUGIN | build_hooks("false", "PreToolUse"), {"hooks/hooks.json": None})
    assert list_reason_codes(result) == ["lint_hook_removed"]


def test_approval_of_a_new_hook_lapses_when_its_script_changes(tmp_path):
    def get_finding_key(name, script, readme):
        head = PLUGIN | build_hooks('bash "${CLAUDE_PLUGIN_ROOT}/hooks/a.sh"') | {"hooks/a.sh": script, "NOTES": readme}
        (finding,) = lint_change(tmp_path / name, {}, head, author_has_write_access=False).findings
        return finding.key

    approved_key = get_finding_key("a", "date\n", "One")
    assert get_finding_key("b", "date\n", "Two") == approved_key
    assert get_finding_key("c", "rm -r notes\n", "One") != approved_key
