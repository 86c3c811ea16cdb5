import pytest

from bot.domain.skills import Plugin
from tests.support.git_repository import Repository, build_skill_md
from tests.support.planning import build_case, build_evals, plan_revisions

MANIFEST_PATH = "plugins/p/skills/report/SKILL.md"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, None),
        ({"plugins/p/.claude-plugin/plugin.json": '{"name": "kit"}'}, Plugin("kit", "plugins/p")),
        ({"plugins/p/.claude-plugin/plugin.json": "["}, Plugin("p", "plugins/p")),
        ({".claude-plugin/plugin.json": '\ufeff{"name": "kit"}\r\n'}, Plugin("kit", "")),
        ({".claude-plugin/marketplace.json": "{}"}, Plugin("p", "plugins/p")),
    ],
)
def test_a_replayed_skill_knows_its_plugin(tmp_path, files, expected):
    skill_files = {
        MANIFEST_PATH: build_skill_md("report"),
        "plugins/p/skills/report/evals/evals.json": build_evals(build_case("x")),
    }
    repository = Repository(tmp_path, skill_files | files)
    revisions = repository.create_pull_request({MANIFEST_PATH: build_skill_md("report") + "Be brief.\n"})
    [pair] = plan_revisions(revisions).pairs
    assert (pair.parent.loaded.plugin, pair.head.loaded.plugin) == (expected, expected)
