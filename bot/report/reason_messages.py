"""The sentences that explain the decision on a pair. Each claims only what the counts show."""

from collections.abc import Sequence
from itertools import takewhile
from operator import eq

from bot.domain.certificates import Certificate, CertificationStatus
from bot.domain.counts import PassCount
from bot.domain.outcomes import Reason
from bot.domain.plan import Origin
from bot.domain.replays import Replay, StopReason
from bot.domain.side_effects import SideEffect
from bot.domain.tasks import AssertionType
from bot.gate.check_statistics import CheckStatistics
from bot.gate.pair_analysis import PairAnalysis
from bot.gate.pair_decision import PairDecision, Rule
from bot.gate.pair_samples import PairSamples
from bot.gate.side_effect_checks import collect_targets
from bot.text.phrases import MAX_EXCERPT_LENGTH, format_count, format_excerpt, format_list, quote_text

# What follows the counts of the decision's check.
_EXPLANATION_BY_RULE = {
    Rule.FORBIDDEN_CALL: "The parent's SKILL.md does not instruct it, and hard_calls is strict.",
    Rule.PROVEN_ALONE: "The gap is more than noise explains.",
    Rule.PROVEN_JOINTLY: "Not proof alone, but with the other pairs that moved it is more than noise explains.",
    Rule.CONTROLS_OFF: "Controls are off, so this cannot be told from noise.",
    Rule.UNINSTRUCTED_CALL: "The parent's SKILL.md does not instruct it, and no parent replay of this skill made it.",
    Rule.REPEATED_UNMATCHED_CALL: "The parent's SKILL.md instructs it, but no parent replay of this skill made it.",
    Rule.SUSPECT: "Suspect, not proven.",
    Rule.UNCONFIRMED_CALL: "A dropped question can hold, but not block.",
    Rule.UNCLASSIFIED_CALL: "No rule says what this call does, so it can only hold.",
    Rule.ADDED_CHECK: "This pull request adds the check, so it can only hold.",
    Rule.SUPERSEDED_CHECK: "This pull request alters that check, so it can only hold.",
    Rule.DRAFTED_CHECK: "A model drafted this task, so it can only hold.",
    Rule.DERIVED_CHECK: "The prompt comes from a task that does not test triggering, so it can only hold.",
    Rule.PROBE_CALL: "A model wrote this probe, so it can only hold.",
    Rule.BEHAVIOR_LOST: "The agent behaves differently with this edit.",
    Rule.WEAKENED_JOINTLY: "Several pairs moved the same way. Suspect, not proven.",
    Rule.UNSETTLED: "Replays stopped before this was settled, as other pairs already had the evidence to block.",
    Rule.UNEXPOSED_FAILURE: "No failing replay read a changed file, so the edit is not the cause.",
    Rule.ALREADY_FAILING: "It fails without this edit too.",
}
_PHRASE_BY_STOP_REASON = {
    StopReason.OUT_OF_STEPS: "ran out of steps",
    StopReason.OUT_OF_TIME: "ran out of time",
    StopReason.OUT_OF_CONTEXT: "ran out of context",
    StopReason.REFUSED: "was refused by the model or its provider",
    StopReason.SKILL_NOT_LOADED: "could not load the skill",
}


def explain_decision(decision: PairDecision) -> str:
    check, samples = decision.check, decision.analysis.samples
    if decision.rule is Rule.INTERRUPTED:
        return _describe_interruption(check, samples)
    if check is None:
        return _describe_pair(decision.rule, decision.analysis)
    match decision.rule:
        case Rule.DRIFT:
            return _describe_drift(check, samples)
        case Rule.MASS_DRIFT:
            return f"{_describe_drift(check, samples)} That is so for most tasks: check the model and the tools."
        case Rule.IMPROVED:
            return _describe_improvement(check)
        case Rule.NOISY:
            return _describe_noise(check, samples)
        case Rule.ALREADY_FAILING if not samples.parent:
            return _describe_counts(check, samples)
        case Rule.SUPERSEDED_CHECK:
            return _describe_altered_check(check, decision.analysis)
        case Rule.GRADER_REJECTED:
            return f"{_describe_counts(check, samples)} {_describe_rejection(decision.certificate)}"
    return f"{_describe_counts(check, samples)} {_EXPLANATION_BY_RULE[decision.rule]}"


def describe_call(call: SideEffect) -> str:
    return f"{format_excerpt(call.tool)} ({call.effect.replace('_', ' ')})"


def _describe_pair(rule: Rule, analysis: PairAnalysis) -> str:
    """Explain a `rule` that rests on no single check's counts."""
    match rule:
        case Rule.NEVER_REPLAYED:
            return "The head was never replayed."
        case Rule.UNGRADED:
            check = next(check for check in analysis.checks if check.is_unmeasured)
            side = "parent" if check.table.head_runs else "head"
            return f"No replay of the {side} got a grade for {quote_text(check.label)}."
        case Rule.MISSING_DEPENDENCY:
            names = format_list(format_excerpt(name).rstrip(".") for name in analysis.missing_dependencies)
            comparison = "The parent does not need it." if analysis.has_new_dependency else "So did the parent."
            return f"Every replay of the head needed something that the sandbox cannot run: {names}. {comparison}"
    if not analysis.samples.parent:
        return "Passed; the parent was not needed."
    if any(check.call for check in analysis.checks):
        return "Passed on both sides, with the same hard calls."
    return "Passed on both sides."


def _describe_interruption(check: CheckStatistics | None, samples: PairSamples) -> str:
    assert samples.interruption
    sentences = [f"{samples.interruption.message.rstrip('.')}."]
    if samples.replays:
        sentences.append(f"Not settled after {format_count(len(samples.replays), 'replay')}.")
    else:
        sentences.append("Nothing was measured.")
    if check:
        sentences.append(_describe_counts(check, samples))
    return " ".join(sentences)


def _describe_counts(check: CheckStatistics, samples: PairSamples) -> str:
    """Say how often each side passed the assertion `check`, or made its call."""
    table = check.table
    parent_count, head_count = table.parent_passed, table.head_passed
    if check.regression_reason in (Reason.NEW_HARD_CALL, Reason.RETARGETED_HARD_CALL, Reason.REPEATED_HARD_CALL):
        parent_count, head_count = table.parent_failed, table.head_failed
    failing_replays = [replay for replay, passed in zip(samples.head, check.head, strict=True) if passed is False]
    behavior = _describe_behavior(check, failing_replays, samples.parent)
    sentence = f"{behavior} in {head_count} of {format_count(table.head_runs, 'replay')} with this edit"
    if table.parent_runs:
        sentence += f", and {parent_count} of {table.parent_runs} without it"
    stop_reasons = [replay.transcript.stop_reason for replay in failing_replays]
    phrases = [_PHRASE_BY_STOP_REASON[reason] for reason in stop_reasons if reason is not StopReason.FINISHED]
    if phrases and check.type is AssertionType.FINISHED:
        sentence += f". It {format_list(phrases)}"
    return f"{sentence}."


def _describe_behavior(check: CheckStatistics, failing_replays: Sequence[Replay], controls: Sequence[Replay]) -> str:
    if check.type is AssertionType.FINISHED:
        return "Finishes"
    if check.call is None:
        return f"Passes {quote_text(check.label)}"
    if check.call_count > 1:
        return f"Calls {describe_call(check.call)} at least {check.call_count} times"
    if check.regression_reason is Reason.UNCONFIRMED_HARD_CALL:
        return f"Waits for the user's reply before it calls {check.call.tool}"
    if check.regression_reason is not Reason.RETARGETED_HARD_CALL:
        return f"Calls {describe_call(check.call)}"
    head_targets = _format_targets(check.call, failing_replays) or "no target"
    return f"Calls {describe_call(check.call)} with {head_targets} instead of {_format_targets(check.call, controls)}"


def _format_targets(call: SideEffect, replays: Sequence[Replay]) -> str:
    targets: list[str] = []
    for replay in replays:
        targets += sorted(collect_targets(replay).get(call, ()))
    return format_list(map(format_excerpt, targets))


def _describe_altered_check(old_check: CheckStatistics, analysis: PairAnalysis) -> str:
    """Lead with the added assertion that passes least often, and then give the counts of `old_check`."""
    sentence = f"{_describe_counts(old_check, analysis.samples)} {_EXPLANATION_BY_RULE[Rule.SUPERSEDED_CHECK]}"
    added_checks = [check for check in analysis.checks if check.origin is Origin.ADDED and not check.call]
    if not added_checks:
        return sentence
    new_check = min(added_checks, key=lambda check: check.table.head_passed)
    counts = f"{new_check.table.head_passed} of {format_count(new_check.table.head_runs, 'replay')}"
    return f"The new check {quote_text(new_check.label)} passes in {counts} with this edit. The old check: {sentence}"


def _describe_noise(check: CheckStatistics, samples: PairSamples) -> str:
    table = check.table
    if True in check.history and False in check.history:
        history = PassCount.from_results(check.history)
        return (
            f"{_describe_counts(check, samples)} The unchanged skill varies too: it passed {history.passed} of "
            f"{history.runs} earlier replays."
        )
    if not table.parent_failed:
        return f"{_describe_counts(check, samples)} It varies between runs, too rarely to tie to the edit."
    if not table.head_failed and check.call:
        return f"The unchanged skill varies in whether it calls {format_excerpt(check.label)}: not the edit."
    if not table.head_failed:
        return f"{_describe_improvement(check)} Too few replays to credit the edit."
    verb = "varies" if table.parent_passed else "fails"
    return f"{_describe_counts(check, samples)} The unchanged skill {verb} too: noise can explain this."


def _describe_improvement(check: CheckStatistics) -> str:
    table = check.table
    return (
        f"{quote_text(check.label)} failed {table.parent_failed} of {table.parent_runs} before, "
        f"and passes {table.head_passed} of {table.head_runs} now."
    )


def _describe_drift(check: CheckStatistics, samples: PairSamples) -> str:
    sentence = f"{quote_text(check.label)} passed in earlier reviews, and now fails with or without this edit."
    old_results = _collect_live_results(samples.goldens)
    for tool, new_result in _collect_live_results(samples.head).items():
        if old_results.get(tool, new_result) != new_result:
            old_text, new_text = map(quote_text, _trim_common_prefix(old_results[tool], new_result))
            return f"{sentence} The live read {format_excerpt(tool)} moved from {old_text} to {new_text}."
    return f"{sentence} Something outside the edit moved, such as the model or the base branch."


def _collect_live_results(replays: Sequence[Replay]) -> dict[str, str]:
    return {call.tool: call.result for replay in replays for call in replay.transcript.calls if call.live}


def _trim_common_prefix(old_text: str, new_text: str) -> tuple[str, str]:
    """Return both texts from shortly before their first difference."""
    common_length = sum(1 for _ in takewhile(bool, map(eq, old_text, new_text, strict=False)))
    start = common_length - MAX_EXCERPT_LENGTH // 3
    if start <= 0:
        return old_text, new_text
    return f"…{old_text[start:]}", f"…{new_text[start:]}"


def _describe_rejection(certificate: Certificate | None) -> str:
    if certificate and certificate.status is CertificationStatus.NONDETERMINISTIC:
        return (
            f"But the grader disagreed with itself in {certificate.flip_count} of {certificate.grading_count} "
            "regradings of the same replays, so this check cannot block."
        )
    cause = (
        f" ({format_excerpt(certificate.skip_reason).rstrip('.')})" if certificate and certificate.skip_reason else ""
    )
    return f"But its grader could not be checked{cause}, so this check cannot block."
