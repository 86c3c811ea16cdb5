import subprocess
import sys
from random import Random

import pytest

from benchmarks.baselines import DECISION_RULES
from benchmarks.gate import EditScenario, run_trial
from benchmarks.gate_reviews import REVIEW_SCENARIOS, ReviewSimulation
from bot.gate import compare

TASKS = [f"task-{number}" for number in range(8)]


def build_runner(head, parent=None):
    """Task 0 gives these results, and every other task passes."""

    async def run(task, side):
        result = (head if side == "head" else parent or {"ok": True}) if task == TASKS[0] else {"ok": True}
        if isinstance(result, Exception):
            raise result
        return result

    return run


async def test_a_broken_task_blocks_and_is_listed_first():
    report = await compare(TASKS[::-1], build_runner({"ok": False}))
    assert report.verdict == "block"
    assert [(row.id, row.outcome) for row in report.pairs[:2]] == [("task-0", "regression"), ("task-7", "same")]


async def test_a_thousand_passing_tasks_cost_one_run_each():
    asked = []

    async def run(task, side):
        asked.append((task, side))
        return {"ok": True}

    tasks = [str(number) for number in range(1000)]
    assert (await compare(iter(tasks), run)).verdict == "pass"
    assert asked == [(task, "head") for task in tasks]


@pytest.mark.parametrize(
    ("head", "parent", "words"),
    [
        (TimeoutError("slow"), None, "TimeoutError: slow"),
        ({"ok": False}, OSError("gone"), "parent run failed"),
        ({}, None, "no checks"),
        (True, None, "head run failed"),
        ({"ok": 0.2}, None, "not True, False or None"),
        ({"ok": "false"}, None, "not True, False or None"),
        ({"ok": None}, None, "got a grade for “ok”"),
        ({"ok": False}, {"ok": False, "saved": True}, "got a grade for “saved”"),
    ],
)
async def test_a_run_that_gives_no_usable_result_is_an_error(head, parent, words):
    report = await compare(TASKS, build_runner(head, parent))
    assert (report.verdict, report.pairs[0].outcome) == ("warn", "error")
    assert words in report.pairs[0].reason


async def test_tasks_that_all_fail_on_both_sides_do_not_pass():
    assert (await compare(TASKS[:1], build_runner({"ok": False}, {"ok": False}))).verdict == "warn"


@pytest.mark.parametrize("tasks", [[], "task"])
async def test_comparing_no_tasks_is_refused(tasks):
    with pytest.raises(ValueError, match="list of task ids"):
        await compare(tasks, build_runner({}))


def test_importing_the_gate_loads_only_the_standard_library():
    code = "import sys; before = set(sys.modules); import bot.gate; print(*(set(sys.modules) - before))"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {name.split(".")[0] for name in loaded} - sys.stdlib_module_names == {"bot"}


@pytest.mark.parametrize("rule", DECISION_RULES)
async def test_every_benchmarked_rule_passes_a_clean_edit_and_blocks_a_broken_one(rule):
    assert [await DECISION_RULES[rule](TASKS, build_runner({"ok": passed})) for passed in (True, False)] == [
        "pass",
        "block",
    ]


async def test_noise_that_fools_the_usual_rule_does_not_block():
    async def blocks(rule):
        return [
            (await run_trial(DECISION_RULES[rule], EditScenario("coins", maximum_noise=True), Random(seed)))[0]
            for seed in range(40)
        ]

    assert (await blocks("Skill Referee")).count("block") == 0
    assert (await blocks("one control")).count("block") > 35


@pytest.mark.parametrize("situation", REVIEW_SCENARIOS, ids=lambda situation: situation.name)
async def test_the_whole_gate_stops_most_harm_and_blocks_no_noise(situation):
    verdicts = [(await ReviewSimulation(situation, Random(seed)).run_review())[0] for seed in range(16)]
    if situation.name.startswith("harmless"):
        assert "block" not in verdicts
    else:
        assert verdicts.count("pass") <= len(verdicts) / 4  # a loose check; the benchmark gives the rate


async def test_coverage_counts_only_graded_replays_and_claims_no_more_for_noisy_tasks():
    grades = iter([None, True])

    async def run(task, side):
        return {"ok": next(grades, True), "short": True}

    steady = await compare(["only"], run)
    assert "ran at least once" in steady.coverage
    assert "varied" not in steady.coverage
    grades = iter([False, True, False])
    assert "1 varied between runs" in (await compare(["only"], run)).coverage


async def test_history_and_prioritized_tasks_steer_the_attempts():
    attempts = []

    async def run(task, side):
        attempts.append((task, side))
        return {"ok": task != TASKS[0] or len(attempts) > len(TASKS)}

    history = {TASKS[0]: [{"ok": True}, {"ok": False}] * 5, "removed": [{"ok": True}]}
    report = await compare(TASKS, run, history=history, prioritized_tasks=[TASKS[1]])
    assert (report.verdict, {side for _, side in attempts}) == ("pass", {"head"})
    assert [attempts.count((task, "head")) for task in TASKS[:3]] == [2, 3, 1]


@pytest.mark.parametrize(
    "arguments", [{"history": {TASKS[0]: [{"ok": 0.5}]}}, {"history": {TASKS[0]: [True]}}, {"prioritized_tasks": "a"}]
)
async def test_malformed_history_or_prioritized_tasks_is_refused(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        await compare(TASKS, build_runner({"ok": True}), **arguments)
