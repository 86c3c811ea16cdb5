import json
from dataclasses import replace

from hypothesis import example, given, settings

from bot.domain.files import File
from bot.domain.replays import Transcript
from bot.domain.settings import Settings
from bot.domain.usage import Budget
from bot.report.json import render_json
from bot.storage.schemas import deserialize_report, serialize_value
from tests.report.sample_reports import (
    HOSTILE_TEXT,
    POLICY,
    REPLAY_EXAMPLE,
    SKILL_PATH,
    build_blocked_report,
    build_full_report,
    build_regression,
    build_report,
    replace_strings,
)
from tests.support.text_strategies import DETERMINISTIC_SETTINGS, hostile_text


def test_json_has_the_documented_keys():
    document = json.loads(render_json(build_blocked_report()))
    pair, ablation_row = document["pairs"][0], document["ablation"][0]
    assert (document["verdict"], document["headline"]) == ("block", build_blocked_report().headline)
    assert (
        pair.items()
        >= {
            "id": "expense-report/lunch",
            "outcome": "regression",
            "decided_by": "control",
            "reason_code": "check_broken",
            "reason": build_regression().reason,
            "policy": POLICY.digest,
            "parent": {"passed": 8, "runs": 8},
            "head": {"passed": 0, "runs": 8},
            "control_outcome": "diverges",
        }.items()
    )
    assert pair["checks"][1]["label"] == "shows the VAT line"
    assert (
        ablation_row.items()
        >= {"path": SKILL_PATH, "start_line": 14, "end_line": 14, "observed_change": "lower_with_edit"}.items()
    )
    assert document["usage"].items() >= {"replays": 34, "tokens": 81_200, "usd": 0.19}.items()
    assert document["policy"]["digest"] == POLICY.digest


def test_certificate_includes_its_status_and_flip_rate():
    certificate = build_blocked_report().certificates[0]
    certificates = json.loads(
        render_json(build_report(certificates=(certificate, replace(certificate, regradings=()))))
    )["certificates"]
    assert [(item["standing"], item["flip_rate"]) for item in certificates] == [
        ("certified", 1 / 12),
        ("grader_uncertified", None),
    ]


@settings(DETERMINISTIC_SETTINGS, max_examples=50)
@given(hostile_text)
@example(HOSTILE_TEXT)
def test_any_text_round_trips_and_serializes_to_printable_ascii(text):
    original = replace_strings(build_full_report(), text)
    assert deserialize_report(serialize_value(original)) == original
    assert json.loads(render_json(original))["headline"] == text
    for output in (serialize_value(original), render_json(original).replace("\n", "")):
        assert output.isascii()
        assert output.isprintable()


def test_files_settings_and_enums_round_trip():
    example = replace(REPLAY_EXAMPLE, head=Transcript(written_files=(File("a.bin", bytes(range(256))),)))
    settings = Settings(advisory=True, budget=Budget(usd=float("inf")))
    original = build_report(replace(build_regression(), example=example), settings=settings)
    loaded = deserialize_report(serialize_value(original))
    assert loaded == original
    assert loaded.pairs[0].outcome is original.pairs[0].outcome
    assert loaded.policy.digest == original.policy.digest
    assert "Infinity" not in render_json(original)
