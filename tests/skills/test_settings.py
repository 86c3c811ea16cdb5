from pathlib import Path

import pytest

from bot.domain.errors import UnreadableError
from bot.domain.settings import PolicySettings, ReviewTrigger, Settings
from bot.domain.usage import Budget
from bot.git.tree import read_directory_tree
from bot.skills.settings import read_settings, render_json_schema

ALL_KEYS_YAML = """\
mode: advisory
untested: allow
hard_calls: strict
controls: false
self_approval: yes
ablation: off
budget:
  usd: 2.5
policy: {id: 2, steps: 8}
control: {steps: 8}
"""


def parse_settings(directory, text):
    (directory / ".github").mkdir()
    (directory / ".github/referee.yml").write_bytes(text.encode())
    return read_settings(read_directory_tree(directory))


@pytest.mark.parametrize("text", [ALL_KEYS_YAML, "\ufeff" + ALL_KEYS_YAML.replace("\n", "\r\n")])
def test_every_key_is_parsed_and_an_omitted_limit_does_not_lower_the_budget(tmp_path, text):
    settings = parse_settings(tmp_path, text)
    assert settings == Settings(True, True, True, False, True, False, settings.budget, PolicySettings("2", 8))
    assert Budget(5000, 10**9, 10).limit_to(settings.budget) == Budget(5000, 10**9, 2.5)


def test_the_review_scope_keys_are_parsed(tmp_path):
    text = """\
untested: hold
exclude: [./vendor/, "**/*.csv"]
mute:
  - {task: report/taxi, reason: Flaky on small models}
review_on: label
review_label: evaluate
summary_comment: false
probes: 0
"""
    assert parse_settings(tmp_path, text) == Settings(
        hold_untested=True,
        excluded_paths=("vendor", "**/*.csv"),
        muted_tasks=(("report/taxi", "Flaky on small models"),),
        review_on=ReviewTrigger.LABEL,
        review_label="evaluate",
        summary_comment=False,
        probes_per_skill=0,
    )


@pytest.mark.parametrize("text", ["", "untested: report\n", "# later\n", "policy:\n  # steps: 3\n"])
def test_an_empty_file_yields_the_defaults(tmp_path, text):
    assert parse_settings(tmp_path, text) == Settings()


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("mode: advisory\nself-aproval: true\n", 2, "`self-aproval`; did you mean `self_approval`?"),
        ("policy:\n  id: a\n  step: 3\n", 3, "did you mean `policy.steps`?"),
        ("steps: 3\n", 1, "did you mean `policy.steps`?"),
        ("policy:\n  base_url: http://localhost\n", 2, "set by the operator"),
        ("mode: advisry\n", 1, "'enforce' or 'advisory'"),
        ("budget:\n  usd: -1\n", 2, "`budget.usd` should be greater"),
        ("mute:\n  - task: report/taxi\n", 2, "`mute.0.reason` is missing"),
        ("exclude:\n  - a\n  - '!a/b'\n", 3, "should not be negated"),
        ("exclude: vendor\n", 1, "`exclude` should be a valid list"),
        ("review_on: merge\n", 1, "'push', 'label' or 'comment'"),
        ("- mode\n", 1, "`key: value`"),
        ("mode: advisory\n\tcontrols: true\n", 2, r"in '\tcontrols: true'"),
        ("policy:\n  steps: 0\n", 2, "cannot differ"),
        ("control:\n  steps: 0\n", 2, "cannot differ"),
        ("control:\n  temperature: 0\n", 2, "one policy"),
        ("policy:\n  inert: true\n", 2, "must be 0, not 20"),
        ("control:\n  steps: 0\n  inert: true\n", 3, "never runs the agent"),
    ],
)
def test_a_validation_error_reports_the_path_the_line_and_the_cause(tmp_path, text, line, cause):
    with pytest.raises(UnreadableError) as error_info:
        parse_settings(tmp_path, text)
    assert (error_info.value.path, error_info.value.line) == (".github/referee.yml", line)
    assert cause in error_info.value.cause


def test_the_published_schema_is_current():
    assert (Path(__file__).parents[2] / "docs/referee.schema.json").read_text() == render_json_schema()
