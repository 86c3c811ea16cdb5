import time

import pytest

from bot.domain.certificates import CertificationStatus
from bot.domain.replays import Replay, Transcript
from bot.domain.tasks import Assertion, AssertionType, Task
from bot.grading import certification
from bot.grading.certification import build_regrade_policy, certify_grader
from bot.grading.cpu_load import BUSY_PROCESS_COUNT
from bot.sandbox.bubblewrap import BubblewrapSandbox

VAT = Assertion(AssertionType.PROSE, "Shows the VAT line", label="shows the VAT line")
TASK = Task("t", "Claim lunch.", (VAT,))


async def grade_answers(replay_fixture, task, answers=("VAT line: 2", "Nothing")):
    replays = []
    for answer in answers:
        transcript = Transcript(answer=answer)
        grades = await replay_fixture.grader.grade_transcript(task, transcript)
        replays.append(Replay(answer, "policy", grades, transcript))
    return replays


async def test_a_consistent_judge_is_certified_by_twelve_uncached_gradings_and_no_replay(replay_fixture):
    await replay_fixture.start_model_server()
    certificate = await certify_grader(replay_fixture.grader, TASK, VAT, await grade_answers(replay_fixture, TASK))
    assert certificate.status is CertificationStatus.CERTIFIED
    assert (certificate.flip_count, certificate.is_single_replay) == (0, False)
    assert (replay_fixture.usage.judge_calls, replay_fixture.server.stats["agent"]["requests"]) == (2 + 12, 0)
    policy = build_regrade_policy(replay_fixture.policy)
    assert (certificate.policy_digest, policy.inert, policy.steps) == (policy.digest, True, 0)


async def test_a_judge_that_flips_is_nondeterministic(replay_fixture):
    await replay_fixture.start_model_server()
    replays = await grade_answers(replay_fixture, TASK)
    replay_fixture.server.options.judge_flip = 0.6
    certificate = await certify_grader(replay_fixture.grader, TASK, VAT, replays)
    assert certificate.status is CertificationStatus.NONDETERMINISTIC


async def test_a_judge_that_cannot_be_reached_is_uncertified_and_has_no_flips(replay_fixture):
    await replay_fixture.start_model_server()
    replays = await grade_answers(replay_fixture, TASK)
    replay_fixture.server.options.quota = 1
    certificate = await certify_grader(replay_fixture.grader, TASK, VAT, replays)
    assert (certificate.status, certificate.flip_count) == (CertificationStatus.UNCERTIFIED, 0)
    assert "quota" in certificate.skip_reason


async def test_a_grader_with_one_distinct_grade_is_certified_on_a_single_replay(replay_fixture):
    await replay_fixture.start_model_server()
    certificate = await certify_grader(
        replay_fixture.grader, TASK, VAT, await grade_answers(replay_fixture, TASK, ["No", "None"])
    )
    assert certificate.status is CertificationStatus.CERTIFIED
    assert (certificate.is_single_replay, certificate.grading_count) == (True, 6)
    assert (await certify_grader(replay_fixture.grader, TASK, VAT, [])).status is CertificationStatus.UNCERTIFIED


@pytest.mark.parametrize("command", ["grep -q VAT", "sleep 0 & wait; grep -q 'VAT' # comment", "grep -q VAT || exit 3"])
async def test_a_deterministic_script_is_certified(replay_fixture, monkeypatch, command):
    await replay_fixture.start_model_server()
    script = Assertion(AssertionType.SCRIPT, command)
    task = Task("t", "Go.", (script,))
    monkeypatch.setattr(certification, "BATCH_DELAY_SECONDS", 0)
    certificate = await certify_grader(replay_fixture.grader, task, script, await grade_answers(replay_fixture, task))
    assert (certificate.status, certificate.grader) == (CertificationStatus.CERTIFIED, "script")
    assert (certificate.is_single_replay, certificate.grading_count) == (False, 12)


async def test_half_the_gradings_share_one_core_with_busy_loops_inside_the_sandbox(replay_fixture, monkeypatch):
    if not isinstance(replay_fixture.sandbox, BubblewrapSandbox):
        pytest.skip("bubblewrap cannot run here")
    await replay_fixture.start_model_server()
    count_shells = "grep -lx bash /proc/[0-9]*/comm | wc -l"
    has_one_core = "grep -qE '^Cpus_allowed_list:.[0-9]+$' /proc/self/status"
    is_loaded = f"{has_one_core} && test $({count_shells}) -gt {BUSY_PROCESS_COUNT + 1}"
    script = Assertion(AssertionType.SCRIPT, is_loaded)
    task = Task("t", "Go.", (script,))
    monkeypatch.setattr(certification, "BATCH_DELAY_SECONDS", 0)
    replays = await grade_answers(replay_fixture, task, ["Done."])
    certificate = await certify_grader(replay_fixture.grader, task, script, replays)
    assert certificate.regradings[0].replicates == (False,) * 3 + (True,) * 3
    assert certificate.status is CertificationStatus.NONDETERMINISTIC


async def test_a_clock_dependent_script_is_nondeterministic_even_if_the_task_result_is_constant(replay_fixture):
    await replay_fixture.start_model_server()
    deadline = int(time.time()) + 1
    clock_assertion = Assertion(AssertionType.SCRIPT, f"test $(date +%s) -le {deadline}")
    failing_assertion = Assertion(AssertionType.CONTAINS, "never said")
    task = Task("t", "Go.", (clock_assertion, failing_assertion))
    (before,) = await grade_answers(replay_fixture, task, ["Done."])
    if not before.grades.checks[clock_assertion.id]:
        pytest.skip("the sandbox took over a second to start")
    time.sleep(max(0, deadline - time.time()))
    certificate = await certify_grader(replay_fixture.grader, task, clock_assertion, [before])
    (after,) = await grade_answers(replay_fixture, task, ["Done."])
    assert certificate.status is CertificationStatus.NONDETERMINISTIC
    assert all(before.grades.checks.values()) is all(after.grades.checks.values()) is False
