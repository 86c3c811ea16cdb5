import pytest

from bot.planning.changeset import read_changeset
from bot.report.diff_excerpts import format_hunk_diff
from tests.support.git_repository import Executable, Repository
from tests.support.static_checks import build_skill

SCRIPT_PATH = "skills/report/scripts/total.sh"


@pytest.mark.parametrize(
    ("new_content", "expected_lines"),
    [
        ("date\n", ["  (the file loses its executable bit)"]),
        (Executable("date\r\n"), ["  (the file changes its line endings from LF to CRLF)"]),
        ("uptime\n", ["  (the file loses its executable bit)", "- date", "+ uptime"]),
    ],
)
def test_hunk_describes_mode_and_line_ending_changes(tmp_path, new_content, expected_lines):
    repository = Repository(tmp_path, build_skill("Run scripts/total.sh.\n") | {SCRIPT_PATH: Executable("date\n")})
    (patch,) = read_changeset(repository.create_pull_request({SCRIPT_PATH: new_content})).patches_by_label["report"]
    assert format_hunk_diff(patch.hunks[0]) == expected_lines
