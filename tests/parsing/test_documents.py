from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.digest import compute_digest
from bot.domain.errors import UnreadableError
from bot.domain.files import File
from bot.parsing.documents import load_json, load_yaml, parse_front_matter
from bot.skills.manifest import read_manifest

VALID_MARKDOWN = "---\nname: a\ndescription: 'Use when: asked'\n---\nBody\n"
ALIAS_EXPANSION_YAML = "a0: &a0 [x, x]\n" + "".join(
    f"a{index + 1}: &a{index + 1} [*a{index}, *a{index}, *a{index}]\n" for index in range(30)
)
YAML_FRAGMENTS = [
    "---\n",
    "name:",
    "description:",
    "\n",
    " ",
    "a",
    ": ",
    "- ",
    "&a ",
    "*a",
    "!!int ",
    "!!map ",
    "!!timestamp ",
    "<<",
    "\xa0",
    *"[]{}\"'|>?,1\0",
]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + VALID_MARKDOWN.replace("\n", "\r\n"),
        "\n" + VALID_MARKDOWN.replace("---", "--- "),
        VALID_MARKDOWN.replace("'", ""),
        VALID_MARKDOWN.replace("'", "").replace("when: ", "when:\n  "),
    ],
)
def test_front_matter_is_parsed_as_leniently_as_agents_parse_it(text):
    assert parse_front_matter("SKILL.md", text.encode()) == ({"name": "a", "description": "Use when: asked"}, "Body\n")


def test_a_malformed_line_does_not_affect_other_fields():
    text = VALID_MARKDOWN.replace("name: ", "name:\xa0")
    assert parse_front_matter("SKILL.md", text.encode())[0] == {"description": "Use when: asked"}


def test_dates_are_loaded_as_strings():
    assert load_yaml("a.yml", b"when: 2024-13-01") == {"when": "2024-13-01"}


def test_keys_are_loaded_as_strings():
    text = b"a: &a {on: true, 404: 1}\nb: {<<: *a, no: ~, null: 2}"
    assert load_yaml("a.yml", text)["b"] == {"on": True, "404": 1, "no": None, "null": 2}


@pytest.mark.parametrize(
    ("load_content", "text", "cause"),
    [
        (load_yaml, ALIAS_EXPANSION_YAML, "aliases expanded"),
        (load_yaml, "&a [*a]", "nested deeper"),
        (load_yaml, "[" * 100_000, "nest"),
        (load_json, "[" * 100_000, "nested deeper"),
        (load_json, '{\n"a": 1,\n}', "line 2: .*trailing comma"),
        (load_json, '"\\ud800"', "surrogate"),
        (parse_front_matter, f"---\n{ALIAS_EXPANSION_YAML}---\n", "aliases expanded"),
    ],
    ids=range(7),
)
def test_an_oversized_or_malformed_file_is_rejected_with_the_cause(load_content, text, cause):
    with pytest.raises(UnreadableError, match=cause):
        load_content("file", text.encode())


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(YAML_FRAGMENTS), max_size=20).map("".join))
def test_any_front_matter_produces_a_manifest_or_an_unreadable_error(text):
    with suppress(UnreadableError):
        manifest = read_manifest(File("a/SKILL.md", f"---\n{text}\n---\nBody".encode()))
        assert manifest.name
        assert compute_digest(manifest.listing, repr(manifest.permissions))


@pytest.mark.parametrize(
    ("load_content", "text", "cause"),
    [
        (load_yaml, "budget:\n  usd: 1\nmode: advisory\nbudget:\n  usd: 9", "duplicate key `budget`, on lines 1 and 4"),
        (load_json, '{"a": {"b": 1},\n"b": "\\"a\\":",\n"a": 2}', "duplicate key `a`, on lines 1 and 3"),
        (load_yaml, "mode:\xa0advisory", "line 1: has a no-break"),
        (load_yaml, "a: 1\nb:\xa0x\nc: 2", "line 2: has a no-break"),
        (load_yaml, "a:\n\xa0 b: 1", "line 2: has a no-break"),
        (load_json, '{\n"a":\xa01}', "line 2: has a no-break"),
        (parse_front_matter, "---\nname: a\ndescription:\xa0b\n---\n", "line 3: has a no-break"),
        (load_json, " \n", "is empty"),
        (load_json, "```json\n{}\n```", "line 1: .*code fence"),
        (load_json, "{\n// note\n}", "line 2: .*has a comment"),
    ],
)
def test_a_common_mistake_is_named_with_its_line(load_content, text, cause):
    with pytest.raises(UnreadableError, match=cause):
        load_content("file", text.encode())


def test_a_key_may_override_a_merged_key():
    text = b"a: &a {x: 1}\nb: &b {<<: *a, x: 2}\nc: {<<: *b, x: 0.50}"
    assert load_yaml("a.yml", text) == {"a": {"x": 1}, "b": {"x": 2}, "c": {"x": 0.5}}
