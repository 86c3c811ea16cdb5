import copy
import json
from contextlib import suppress
from dataclasses import replace

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.errors import UnreadableError
from bot.domain.files import File
from bot.domain.side_effects import Effect
from bot.domain.tasks import Assertion, AssertionScope, AssertionType, Command, PatternDialect, Task, Tool
from bot.evals.evals_json_writer import render_evals_json
from tests.evals.sample_repositories import (
    EVALS_PATH,
    SKILL_DIRECTORY,
    load_suite,
    load_task,
)
from tests.evals.test_third_party_formats import DOTNET_YAML, VALLY_YAML, WAZA_TASK_YAML, WAZA_YAML

fast_settings = settings(derandomize=True, max_examples=60, deadline=None, database=None)
word_strategy = st.text(min_size=1, max_size=12).map(lambda text: f"a{text}z")
json_value_strategy = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5) | st.sampled_from([".", "..", "*", "/", "("]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "path", "x"]), inner),
    max_leaves=3,
)
EVALS_JSON = {
    "evals": [
        {
            "id": 1,
            "prompt": "Go",
            "should_trigger": True,
            "files": ["SKILL.md", {"path": "a", "content": "b"}],
            "assertions": [
                {"type": "regex", "pattern": "a", "path": "a"},
                {"type": "tool_used", "tool": "a", "arguments": {"n": 1}},
                {"type": "script", "path": "SKILL.md"},
            ],
            "tools": [{"name": "a", "parameters": {"type": "object", "required": ["n"]}, "effect": "read"}],
            "commands": [{"prefix": "gh", "exit_code": 1}],
        }
    ]
}
PLUGIN_YAML = """
execution: {prompt: Go}
context: {add_dirs: [data]}
graders:
  - {type: regex, pattern: a, target: {path: a}}
  - {type: tool_used, tool: Skill, input_match: triage, min: 1}
  - {type: tool_order, before: {tool: Bash}, after: Bash}
"""
DOCUMENTS = [
    ("evals.json", EVALS_JSON),
    ("c/criteria.json", {"checklist": [{"name": "a", "description": "b"}]}),
    *((path, yaml.safe_load(text)) for path, text in [("tasks/a.yaml", WAZA_TASK_YAML), ("c/case.yaml", PLUGIN_YAML)]),
    *(("eval.yaml", yaml.safe_load(text)) for text in (DOTNET_YAML, VALLY_YAML, WAZA_YAML)),
]


@pytest.fixture(scope="module")
def temp_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


def iter_slots(value):
    """Yield the container and the key or index of every value nested in `value`."""
    if not isinstance(value, dict | list):
        return
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        yield from iter_slots(value[key])


@pytest.mark.parametrize(("path", "document"), DOCUMENTS)
@fast_settings
@given(data=st.data())
def test_any_value_at_any_key_produces_valid_tasks_or_an_unreadable_error(temp_directory, path, document, data):
    document = copy.deepcopy(document)
    value_slots = list(iter_slots(document))
    container, key = value_slots[data.draw(st.integers(0, len(value_slots) - 1))]
    container[key] = data.draw(json_value_strategy)
    files = {"eval.yaml": WAZA_YAML, "c/task.md": "Go", path: json.dumps(document, ensure_ascii=False)}
    with suppress(UnreadableError):
        for task in load_suite(
            temp_directory, {f"{SKILL_DIRECTORY}/evals/{name}": text for name, text in files.items()}
        ).tasks:
            assert task.digest
            assert all(assertion.label for assertion in task.assertions)


@fast_settings
@given(
    st.data(),
    st.lists(st.tuples(st.sampled_from([None, 1, "1", "a b", "a-b"]), word_strategy), unique_by=lambda pair: pair[1]),
)
def test_ids_are_unique_and_do_not_depend_on_order(temp_directory, data, id_prompt_pairs):
    def load_id_by_prompt(cases):
        document = [{"id": name, "prompt": prompt} for name, prompt in cases]
        return {task.prompt: task.id for task in load_suite(temp_directory, {EVALS_PATH: document}).tasks}

    assert load_id_by_prompt(id_prompt_pairs) == load_id_by_prompt(data.draw(st.permutations(id_prompt_pairs)))
    assert len(set(load_id_by_prompt(id_prompt_pairs).values())) == len(id_prompt_pairs)


@fast_settings
@given(st.lists(st.sampled_from(["..", ".", "", "evals", "*", "**", "evals.json", "skills", "\\"]), max_size=5))
def test_no_input_path_escapes_the_workspace_or_includes_the_definition(temp_directory, names):
    path = "/".join(names)
    task = load_task(
        temp_directory, files=[path, {"path": f"{path}/x", "content": "x"}, {"src": "SKILL.md", "dest": path}]
    )
    for file in task.files:
        assert not {"", ".", ".."} & set(file.path.split("/"))
        assert "expected_output" not in file.text


assertion_strategy = st.one_of(
    st.builds(Assertion, st.just(AssertionType.PROSE), word_strategy),
    st.builds(
        Assertion,
        st.sampled_from([AssertionType.CONTAINS, AssertionType.REGEX]),
        st.sampled_from(["a", "^b+$", "one two three four", "1.10"]),
        st.booleans(),
        st.booleans(),
        st.sampled_from(["", "out/*.md", "~/notes.txt"]),
        scope=st.sampled_from(AssertionScope),
        label=st.sampled_from(["", "Keeps the first rule"]),
    ),
    st.builds(Assertion, st.just(AssertionType.REGEX), st.just("(?m)^a"), dialect=st.sampled_from(PatternDialect)),
    st.builds(
        Assertion,
        st.just(AssertionType.TOOL_USED),
        st.sampled_from(["bash", "git branch -D", "tracker.close", "write_file"]),
        st.booleans(),
        st.booleans(),
        arguments=st.sampled_from(["", '"number": ?7']),
    ),
    st.builds(Assertion, st.just(AssertionType.TOOL_ORDER), st.just("git status\ntracker.close")),
    st.builds(
        Assertion, st.sampled_from([AssertionType.FILE_EXISTS, AssertionType.DIR_EXISTS]), st.just("out"), st.booleans()
    ),
    st.builds(
        Assertion, st.just(AssertionType.SCRIPT), word_strategy, st.booleans(), files=st.just((File("a.sh", b"ls"),))
    ),
)
file_strategy = st.builds(File, st.sampled_from(["a/b.txt", "~/.config/x", "/tmp/y"]), st.binary(), st.booleans())
response_strategy = st.none() | st.text(max_size=5)
effect_strategy = st.sampled_from([None, Effect.READ, Effect.SPEND])
task_strategy = st.builds(
    Task,
    st.just("triage/draft-1"),
    word_strategy,
    st.lists(assertion_strategy, max_size=4, unique=True).map(tuple),
    st.tuples(file_strategy),
    st.tuples(st.builds(Tool, st.just("tracker.close"), effect=effect_strategy, response=response_strategy)),
    st.tuples(st.builds(Command, st.just("git status"), effect_strategy, response_strategy, st.integers(0, 2))),
    user_facts=st.text(max_size=5),
    follow_ups=st.lists(word_strategy, max_size=2).map(tuple),
    setup_commands=st.lists(word_strategy, max_size=2).map(tuple),
    scenario=st.text(max_size=5),
    context_paths=st.sampled_from([(), ("references/a.md",)]),
    command=st.sampled_from(["", "bash scripts/a.sh"]),
)
trigger_task_strategy = st.builds(
    Task,
    st.just("triage/route-1"),
    word_strategy,
    st.tuples(st.builds(Assertion, st.just(AssertionType.SKILL_CHOSEN), st.just("triage"), st.booleans())),
    is_trigger=st.just(True),
)


@fast_settings
@given(task_strategy | trigger_task_strategy)
def test_rendered_tasks_round_trip(temp_directory, expected_task):
    text = render_evals_json("triage", [replace(expected_task, is_drafted=True)])
    [task] = load_suite(temp_directory, {EVALS_PATH: text}).tasks
    assert (task, task.id, task.skip_reason) == (expected_task, expected_task.id, "")
