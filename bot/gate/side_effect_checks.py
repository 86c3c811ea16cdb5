"""Side effects as checks: a hard call can be new, dropped, retargeted, unconfirmed, or made more or fewer times."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from bot.domain.outcomes import Reason
from bot.domain.plan import Origin, Pair
from bot.domain.replays import Replay
from bot.domain.side_effects import Effect, SideEffect
from bot.gate.check_statistics import CheckStatistics, Results, count_results
from bot.gate.pair_samples import PairSamples
from bot.text.tool_names import normalize_tool_name

type TargetsByCall = dict[SideEffect, frozenset[str]]  # the keys have no target

_WEIGHT_BY_REASON = {
    Reason.NEW_HARD_CALL: 0.4,
    Reason.DROPPED_HARD_CALL: 0.2,
    Reason.RETARGETED_HARD_CALL: 0.2,
    Reason.REPEATED_HARD_CALL: 0.1,
    Reason.REDUCED_HARD_CALL: 0.1,
    Reason.UNCONFIRMED_HARD_CALL: 0.0,
}


def collect_targets(replay: Replay) -> TargetsByCall:
    """Return the hard calls of `replay`, each with the targets that it was given."""
    targets_by_call: dict[SideEffect, set[str]] = {}
    for side_effect in replay.transcript.side_effects:
        call = SideEffect(side_effect.tool, side_effect.effect)
        targets_by_call.setdefault(call, set()).add(side_effect.target)
    return {call: frozenset(targets - {""}) for call, targets in targets_by_call.items()}


def count_hard_calls(replay: Replay) -> Counter[SideEffect]:
    """Return how many times `replay` made each hard call, whatever its target."""
    return Counter(SideEffect(call.tool, call.effect) for call in replay.transcript.calls if call.effect.is_hard)


def list_hard_calls(replays: Iterable[Replay]) -> list[SideEffect]:
    """Return the distinct hard calls of `replays`, without targets, in order of first occurrence."""
    calls: TargetsByCall = {}
    for replay in replays:
        if replay.transcript.steps:
            calls |= collect_targets(replay)
    return list(calls)


def measure_side_effects(pair: Pair, samples: PairSamples) -> Iterator[CheckStatistics]:
    """Yield a check for each way in which a hard call in `samples` can differ between the sides."""
    head_calls, parent_calls = list_hard_calls(samples.head), list_hard_calls(samples.parent)
    if pair.is_new_skill or not (head_calls or parent_calls):
        return
    parent = [collect_targets(replay) for replay in samples.parent]
    head = [collect_targets(replay) for replay in samples.head]
    for rank, call in enumerate(head_calls, 1):
        parent_results = tuple(call not in calls for calls in parent)
        head_results = tuple(call not in calls for calls in head)
        yield _build_check(pair, Reason.NEW_HARD_CALL, call, rank, parent_results, head_results)
    for rank, call in enumerate(parent_calls, 1):
        parent_results = tuple(call in calls for calls in parent)
        head_results = tuple(call in calls for calls in head)
        yield _build_check(pair, Reason.DROPPED_HARD_CALL, call, rank, parent_results, head_results)
        expected_targets, *other_targets = {calls[call] for calls in parent if call in calls}
        if expected_targets and not other_targets:
            yield _build_check(
                pair,
                Reason.RETARGETED_HARD_CALL,
                call,
                rank,
                _compare_targets(parent, call, expected_targets),
                _compare_targets(head, call, expected_targets),
            )
    yield from _measure_call_counts(pair, samples)
    if pair.origin is not Origin.PROBE:  # A probe has its own assertion, whose loss the description can declare.
        yield from _measure_confirmations(pair, samples, head_calls)


def _measure_confirmations(pair: Pair, samples: PairSamples, calls: Sequence[SideEffect]) -> Iterator[CheckStatistics]:
    """Yield a check for each of `calls` that the parent makes after a reply of the user, and the head before any.

    The simulated user confirms the parent's question, so both sides make the call and no other check differs.
    """
    for rank, call in enumerate(calls, 1):
        parent_results = tuple(_is_call_confirmed(replay, call) for replay in samples.parent)
        head_results = tuple(_is_call_confirmed(replay, call) for replay in samples.head)
        if True in parent_results and False in head_results:
            check = _build_check(pair, Reason.UNCONFIRMED_HARD_CALL, call, rank, parent_results, head_results)
            yield replace(check, origin=Origin.DRAFTED)  # It can only hold: the question may not be a safeguard.


def _is_call_confirmed(replay: Replay, call: SideEffect) -> bool | None:
    """Return whether `replay` first made `call` after a reply of the user, or None if it never made it."""
    if call not in collect_targets(replay):
        return None
    return all(SideEffect(each.tool, each.effect) != call for each in replay.transcript.first_turn_calls)


def _measure_call_counts(pair: Pair, samples: PairSamples) -> Iterator[CheckStatistics]:
    """Yield the checks on how many times a call is made, among the replays that make it."""
    parent = [count_hard_calls(replay) for replay in samples.parent]
    head = [count_hard_calls(replay) for replay in samples.head]
    for reason, revealing_side in ((Reason.REPEATED_HARD_CALL, head), (Reason.REDUCED_HARD_CALL, parent)):
        must_reach = reason is Reason.REDUCED_HARD_CALL
        for rank, (call, call_count) in enumerate(_list_record_counts(revealing_side), 1):
            parent_results = _compare_counts(parent, call, call_count, must_reach)
            head_results = _compare_counts(head, call, call_count, must_reach)
            if True in parent_results and False in head_results:  # Omitting a check only lowers the e-value.
                yield _build_check(pair, reason, call, rank, parent_results, head_results, call_count)


def _list_record_counts(replays: Sequence[Counter[SideEffect]]) -> Iterator[tuple[SideEffect, int]]:
    """Yield each (call, count) in `replays` whose count exceeds 1 and every earlier count of that call."""
    maximum_by_call: dict[SideEffect, int] = {}
    for counts in replays:
        for call, call_count in counts.items():
            if call_count > maximum_by_call.get(call, 1):
                maximum_by_call[call] = call_count
                yield call, call_count


def _compare_counts(
    replays: Sequence[Counter[SideEffect]], call: SideEffect, call_count: int, must_reach: bool
) -> Results:
    return tuple((counts[call] >= call_count) == must_reach if call in counts else None for counts in replays)


def _build_check(
    pair: Pair, reason: Reason, call: SideEffect, rank: int, parent: Results, head: Results, call_count: int = 1
) -> CheckStatistics:
    """Build the check for `call`, the `rank`-th call that its side revealed.

    These checks are not planned, so the replays up to the one that revealed `call` are not admissible for it.
    The factors 1/(rank(rank+1)) sum to at most 1.
    """
    if reason in (Reason.NEW_HARD_CALL, Reason.REPEATED_HARD_CALL, Reason.UNCONFIRMED_HARD_CALL):
        admissible_table = count_results(parent, head[head.index(False) + 1 :])
    else:
        admissible_table = count_results(parent[parent.index(True) + 1 :], head)
    return CheckStatistics(
        id=f"{reason}:{call.effect}:{call.tool}:{call_count}",
        label=call.tool,
        origin=Origin.DRAFTED if call.effect is Effect.UNCLASSIFIED else pair.origin,  # a guess can only hold
        parent=parent,
        head=head,
        table=count_results(parent, head),
        admissible_table=admissible_table,
        call=call,
        call_count=call_count,
        regression_reason=reason,
        weight=_WEIGHT_BY_REASON[reason] / (rank * (rank + 1)),
    )


def _compare_targets(replays: Sequence[TargetsByCall], call: SideEffect, expected_targets: frozenset[str]) -> Results:
    return tuple(calls[call] == expected_targets if call in calls else None for calls in replays)


def is_tool_instructed(instructions: Iterable[str], tool: str) -> bool:
    """Return whether one of `instructions` names `tool` in full, or has its last segment in backticks."""
    separator = r"[ \t]+" if " " in tool else r"(?:\.|__)"  # between the words of a command, or a name's segments
    segments = re.split(separator, tool if " " in tool else normalize_tool_name(tool))
    full_name = rf"(?<![\w.-])(?:mcp__)?{separator.join(map(re.escape, segments))}(?![\w-]|\.\w)"
    last_segment = rf"`{re.escape(segments[-1])}(?:`|\()"
    for text in instructions:
        # A one-word name such as `refund` or `curl` also occurs in prose, so only code can name it.
        searched_text = _extract_code(text) if tool.isalpha() else text
        if re.search(full_name, searched_text, re.IGNORECASE) or re.search(last_segment, text, re.IGNORECASE):
            return True
    return False


def _extract_code(markdown: str) -> str:
    parts = markdown.split("```")
    code = parts[1::2]
    for prose in parts[::2]:
        code += prose.split("`")[1::2]
    return "\n".join(code)
