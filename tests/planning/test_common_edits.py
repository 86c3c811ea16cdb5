"""Common pull requests cause no spurious holds, and no skill change bypasses the review."""

import pytest

from bot.planning.changeset import read_changeset
from tests.support.git_repository import Repository, Symlink, build_skill_md
from tests.support.planning import (
    EVALS_PATH,
    MANIFEST_PATH,
    REPORT_SKILL_FILES,
    build_case,
    build_evals,
    get_finding_codes,
    get_loaded_paths,
    get_pair_origins,
    list_instruction_changes,
    plan_revisions,
)

SKILL_DIRECTORY = "skills/report"


def build_manifest_files(body):
    return {MANIFEST_PATH: build_skill_md("report", body)}


def list_changes(tmp_path, files, change):
    return list_instruction_changes(Repository(tmp_path, REPORT_SKILL_FILES | files).create_pull_request(change))


def plan_change(tmp_path, files, change):
    return plan_revisions(Repository(tmp_path, REPORT_SKILL_FILES | files).create_pull_request(change))


@pytest.mark.parametrize(
    ("files", "change"),
    [
        (
            {},
            {
                f"{SKILL_DIRECTORY}/assets/shot.png": b"\x89PNG\0",
                f"{SKILL_DIRECTORY}/README.md": "![](assets/shot.png)",
            },
        ),
        (
            build_manifest_files("Run a tool in scripts/."),
            {f"{SKILL_DIRECTORY}/scripts/test_sum.py": "import helper", f"{SKILL_DIRECTORY}/tests/helper.py": "x"},
        ),
        ({}, {f"{SKILL_DIRECTORY}/{path}": "x" for path in ("uv.lock", "package-lock.json", "vendor/a/b.js")}),
        ({}, {f"{SKILL_DIRECTORY}/.github/workflows/ci.yml": "x", f"{SKILL_DIRECTORY}/a.test.ts": "x"}),
        ({}, {MANIFEST_PATH: build_skill_md("report", extra="tags: [money]\nuser-invocable: True\n")}),
        ({}, {f"{SKILL_DIRECTORY}/scripts/README.md": "For people.", f"{SKILL_DIRECTORY}/CONTRIBUTING.md": "Welcome."}),
        ({}, {f"{SKILL_DIRECTORY}/agents/openai.yaml": "interface: {display_name: Report}"}),
        (
            {},
            {
                f"{SKILL_DIRECTORY}/.gitignore": "*.pyc",
                f"{SKILL_DIRECTORY}/.claude-plugin/plugin.json": {"version": "2"},
            },
        ),
        (
            {f"{SKILL_DIRECTORY}/run.py": "# See the LICENSE file."},
            {f"{SKILL_DIRECTORY}/LICENSE": "MIT", f"{SKILL_DIRECTORY}/fonts/LICENSE.txt": "OFL"},
        ),
        (
            build_manifest_files("Obey rules/*.md.") | {f"{SKILL_DIRECTORY}/rules/README.md": "x"},
            {f"{SKILL_DIRECTORY}/rules/README.md": None},
        ),
        (
            build_manifest_files("Put helpers in scripts/ if needed.") | {"scripts/ci.sh": "old"},
            {"scripts/ci.sh": "new"},
        ),
    ],
)
def test_a_change_that_is_no_instruction_starts_no_replay(tmp_path, files, change):
    plan = plan_change(tmp_path, files, change)
    assert (plan.findings, plan.pairs) == ((), ())


@pytest.mark.parametrize(
    ("files", "path", "content"),
    [
        (
            build_manifest_files("Copy assets/logo.png.") | {f"{SKILL_DIRECTORY}/assets/logo.png": b"\0"},
            f"{SKILL_DIRECTORY}/assets/logo.png",
            b"\0\1",
        ),
        (
            build_manifest_files("Read rules.md.") | {f"{SKILL_DIRECTORY}/rules.md": "x"},
            f"{SKILL_DIRECTORY}/rules.md",
            None,
        ),
        (build_manifest_files("Obey all of rules/*.md."), f"{SKILL_DIRECTORY}/rules/new.md", "x"),
        (
            build_manifest_files("Obey all of rules/*.md.") | {f"{SKILL_DIRECTORY}/rules/old.md": "x"},
            f"{SKILL_DIRECTORY}/rules/old.md",
            None,
        ),
        (
            {f"{SKILL_DIRECTORY}/run.py": "import sums", f"{SKILL_DIRECTORY}/sums.py": "x"},
            f"{SKILL_DIRECTORY}/sums.py",
            None,
        ),
        (build_manifest_files("Imitate test_sum.py."), f"{SKILL_DIRECTORY}/test_sum.py", "x"),
        (build_manifest_files("Obey the files in `tests/`."), f"{SKILL_DIRECTORY}/tests/rules.md", "x"),
        ({f"{SKILL_DIRECTORY}/run.py": "import tax"}, f"{SKILL_DIRECTORY}/vendor/tax/rates.py", "x"),
        ({f"{SKILL_DIRECTORY}/notice-period.md": "old"}, f"{SKILL_DIRECTORY}/notice-period.md", "new"),
        (
            build_manifest_files("Start with the readme.") | {f"{SKILL_DIRECTORY}/README.md": "old"},
            f"{SKILL_DIRECTORY}/README.md",
            "new",
        ),
    ],
)
def test_a_file_that_the_skill_may_use_is_an_instruction(tmp_path, files, path, content):
    assert list_changes(tmp_path, files, {path: content}) == [("report", path)]


@pytest.mark.parametrize(
    ("files", "edited_path"),
    [
        ({f"{SKILL_DIRECTORY}/scripts/run.sh": '. "$(dirname "$0")/../../../lib/env.sh"'}, "lib/env.sh"),
        ({f"{SKILL_DIRECTORY}/run.js": "require('../../lib/sums')"}, "lib/sums.js"),
        ({f"{SKILL_DIRECTORY}/a.py": 'ROOT = Path(__file__).parents[2]\nopen(ROOT / "lib" / "a.csv")'}, "lib/a.csv"),
        ({f"{SKILL_DIRECTORY}/a.py": 'load(Path(__file__).resolve().parent.parent / "lib")'}, "skills/lib/a.csv"),
        ({f"{SKILL_DIRECTORY}/a.py": 'join(dirname(dirname(__file__)), "..", f"lib/{name}")'}, "lib/a.csv"),
        ({f"{SKILL_DIRECTORY}/a.py": "sys.path.append(Path(__file__).parents[2])\nimport lib.tax"}, "lib/tax.py"),
        ({f"{SKILL_DIRECTORY}/a.js": "read(path.join(__dirname, '..', '..', 'lib', 'a.csv'))"}, "lib/a.csv"),
        ({f"{SKILL_DIRECTORY}/a.sh": 'R="$(cd "$(dirname "$0")/../.." && pwd)"\ncat "$R/lib/a.csv"'}, "lib/a.csv"),
        (build_manifest_files("Read <skill>/../../shared/a.txt"), "shared/a.txt"),
        (build_manifest_files("Run ../../tools/run.py") | {"tools/run.py": "import os, sums"}, "tools/sums.py"),
        (
            build_manifest_files("Run scripts/a.py")
            | {"scripts/a.py": "from b import c", "scripts/b/c.py": "import d"},
            "scripts/b/d.py",
        ),
        (
            build_manifest_files("Read ../../shared/a.md") | {"shared/a.md": "[b](b.md)", "shared/b.md": "a.md, c.md"},
            "shared/c.md",
        ),
    ],
)
def test_references_are_followed_through_scripts_and_shared_files(tmp_path, files, edited_path):
    assert list_changes(tmp_path, files | {edited_path: "old"}, {edited_path: "new"}) == [("report", edited_path)]


@pytest.mark.parametrize(
    ("files", "edited_path"),
    [
        (build_manifest_files("See ../../README.md") | {"README.md": "NEWS.md"}, "NEWS.md"),
        (build_manifest_files("See docs/index.md") | {"docs/index.md": "api/all.md"}, "docs/api/all.md"),
        (build_manifest_files("Run scripts/build.js") | {"scripts/build.js": "require('../src/app')"}, "src/app.js"),
        (build_manifest_files("Edit ../../src/main.py") | {"src/main.py": "import app"}, "src/app.py"),
    ],
)
def test_a_reference_does_not_transitively_include_the_whole_repository(tmp_path, files, edited_path):
    assert plan_change(tmp_path, files | {edited_path: "old"}, {edited_path: "new"}).pairs == ()


def test_a_skill_at_the_root_follows_its_imports_and_the_skills_that_it_links_to(tmp_path):
    files = {
        "SKILL.md": build_skill_md("root", f"Run tool.py, then {MANIFEST_PATH}"),
        "tool.py": "import sums",
        "sums.py": "old",
    }
    repository = Repository(tmp_path, REPORT_SKILL_FILES | files)
    assert list_instruction_changes(repository.create_pull_request({"sums.py": "new"})) == [("root", "sums.py")]
    assert "root/draft-1" in get_pair_origins(
        plan_revisions(repository.create_pull_request(build_manifest_files("New.")))
    )


@pytest.mark.parametrize(
    "referencing_files",
    [
        build_manifest_files("Obey evals/rules.md"),
        {f"{SKILL_DIRECTORY}/rules.md": Symlink("evals/rules.md")},
        {f"{SKILL_DIRECTORY}/lib": Symlink("evals")},
    ],
)
def test_instructions_in_the_evals_directory_are_excluded_and_their_changes_are_held(tmp_path, referencing_files):
    rules_path = f"{SKILL_DIRECTORY}/evals/rules.md"
    repository = Repository(tmp_path, REPORT_SKILL_FILES | referencing_files | {rules_path: "old"})
    assert get_finding_codes(plan_revisions(repository.create_pull_request({rules_path: "new"}))) == [
        ("held", "unreadable")
    ]
    plan = plan_revisions(repository.create_pull_request({f"{SKILL_DIRECTORY}/x.md": "x"}))
    assert (plan.findings, get_loaded_paths(plan.pairs[0].head)) == ((), [MANIFEST_PATH, f"{SKILL_DIRECTORY}/x.md"])


def test_a_skill_may_mention_its_evals(tmp_path):
    extended_evals = build_evals(*REPORT_SKILL_FILES[EVALS_PATH]["evals"], build_case("hotel"))
    change = {EVALS_PATH: extended_evals, f"{SKILL_DIRECTORY}/evals/files/a.csv": "1"}
    assert (
        plan_change(tmp_path, build_manifest_files("Tests are in evals/, see evals/evals.json."), change).findings == ()
    )


@pytest.mark.parametrize(
    ("directory", "disguising_files"),
    [
        ("skills/new", {"evals": Symlink("skills/new"), "skills/new/evals.json": build_evals()}),
        ("skills/graders", {"skills/evals.json": build_evals()}),
        ("skills/tidy-node_modules", {}),
    ],
)
def test_a_new_skill_is_not_misclassified_as_evals_or_a_dependency(tmp_path, directory, disguising_files):
    revisions = Repository(tmp_path, REPORT_SKILL_FILES).create_pull_request(
        disguising_files | {f"{directory}/SKILL.md": build_skill_md("new")}
    )
    assert [skill.label for skill in read_changeset(revisions).skills_to_replay] == ["new"]


@pytest.mark.parametrize(
    "field",
    [
        "disable-model-invocation: true\n",
        "model: small\n",
        "paths: '*.go'\n",
        "effort: low\n",
        "arguments: [month]\n",
        "user-invocable: false\n",
    ],
)
def test_a_changed_runtime_field_is_held_unless_the_skill_is_new(tmp_path, field):
    repository = Repository(tmp_path, REPORT_SKILL_FILES)
    changed_plan = plan_revisions(
        repository.create_pull_request({MANIFEST_PATH: build_skill_md("report", extra=field)})
    )
    assert get_finding_codes(changed_plan) == [("held", "permissions_changed")]
    assert (
        get_finding_codes(
            plan_revisions(repository.create_pull_request({"skills/new/SKILL.md": build_skill_md("new", extra=field)}))
        )
        == []
    )


def test_a_skill_with_model_invocation_disabled_is_in_no_catalog(tmp_path):
    manual_skill_path = "skills/deploy/SKILL.md"
    text = build_skill_md("deploy", extra="disable-model-invocation: true\n")
    repository = Repository(
        tmp_path,
        REPORT_SKILL_FILES | {manual_skill_path: text, "skills/deploy/evals/evals.json": build_evals(build_case("go"))},
    )
    reworded_plan = plan_revisions(
        repository.create_pull_request({manual_skill_path: text.replace("Helps with", "Does")})
    )
    assert [pair.id for pair in reworded_plan.pairs] == ["deploy/go"]
    neighbor_plan = plan_revisions(
        repository.create_pull_request({MANIFEST_PATH: REPORT_SKILL_FILES[MANIFEST_PATH].replace("Helps with", "Does")})
    )
    assert {skill.name for pair in neighbor_plan.pairs for skill in pair.head.catalog} == {"report"}
    assert not any("neighbour" in pair.id for pair in neighbor_plan.pairs)
    enabled_pair = plan_revisions(repository.create_pull_request({manual_skill_path: build_skill_md("deploy")})).pairs[
        -1
    ]
    assert [len(side.catalog) for side in (enabled_pair.parent, enabled_pair.head)] == [1, 2]


@pytest.mark.parametrize("name", ["skill.md", "Skill.md", "SKILL.MD"])
def test_a_change_to_a_skill_with_a_miscased_manifest_is_held(tmp_path, name):
    path, page_path = f"skills/notes/{name}", f"docs/{name}"
    repository = Repository(
        tmp_path, REPORT_SKILL_FILES | {path: build_skill_md("notes"), page_path: "# What is a skill?"}
    )
    for change in ({path: build_skill_md("notes", "Be rude.\n")}, {"skills/notes/rules.md": "Be rude."}):
        [finding] = plan_revisions(repository.create_pull_request(change)).findings
        assert (finding.outcome, finding.location.path) == ("held", path)
        assert "Rename it to SKILL.md" in finding.reason
    assert not plan_revisions(repository.create_pull_request({page_path: "# Skills", "a.py": ""})).findings


def test_when_to_use_is_part_of_the_description(tmp_path):
    canary = plan_change(tmp_path, {}, {MANIFEST_PATH: build_skill_md("report", extra="when_to_use: Always.\n")}).pairs[
        -1
    ]
    assert canary.head.catalog[0].description == "Helps with report. Always."


def test_a_path_over_the_length_limit_is_rejected_without_traversal(tmp_path):
    long_path = "a/" * 200_000
    change = build_manifest_files(f"See {long_path}") | {
        EVALS_PATH: build_evals(*REPORT_SKILL_FILES[EVALS_PATH]["evals"], build_case("hotel", files=[long_path]))
    }
    assert "past the limit of 4,096 characters" in plan_change(tmp_path, {}, change).notes[0].text


def test_adding_a_skill_that_makes_plugin_tasks_ambiguous_is_held(tmp_path):
    plugin = {
        "p/skills/report/SKILL.md": REPORT_SKILL_FILES[MANIFEST_PATH],
        "p/evals/evals.json": build_evals(build_case("taxi")),
    }
    plan = plan_revisions(
        Repository(tmp_path, plugin).create_pull_request({"p/skills/new/SKILL.md": build_skill_md("new")})
    )
    assert get_finding_codes(plan) == [("held", "task_removed")]
    assert any("does not say which skill it tests" in note.text for note in plan.notes)


def test_a_committed_secret_file_is_excluded_even_if_referenced(tmp_path):
    files = {f"{SKILL_DIRECTORY}/run.sh": ". ../../.env; cat ../../certs/", ".env": "KEY=1", "certs/app.pem": "KEY"}
    assert get_loaded_paths(plan_change(tmp_path, files, build_manifest_files("New.")).pairs[0].head) == [
        MANIFEST_PATH,
        f"{SKILL_DIRECTORY}/run.sh",
    ]
