"""Selects the replays that a row shows."""

from collections.abc import Sequence
from dataclasses import replace

from bot.domain.outcomes import Outcome
from bot.domain.replays import Call, Replay, Side, Transcript, UserMessage
from bot.domain.report import ReplayExample
from bot.gate.check_statistics import Results
from bot.gate.pair_decision import PairDecision
from bot.text.truncation import truncate_to_length

# The limits for a row in which nothing failed. A report can have hundreds of them.
MAX_STEP_COUNT = 10
MAX_STEP_LENGTH = 200
MAX_MESSAGE_LENGTH = 1500  # of the prompt and of each answer


def select_example(decision: PairDecision, parent: Results, head: Results) -> ReplayExample:
    """Return one replay of each side. `parent` and `head` are the results that the row counts."""
    samples, check = decision.analysis.samples, decision.check
    is_same = decision.outcome is Outcome.SAME
    parent_replay = _select_replay(samples.parent, parent, prefers_passing_replay(decision.outcome, Side.PARENT))
    head_replay = _select_replay(samples.head, head, prefers_passing_replay(decision.outcome, Side.HEAD))
    prompt = decision.analysis.pair.task.prompt
    example = ReplayExample(
        prompt=truncate_to_length(prompt, MAX_MESSAGE_LENGTH) if is_same else prompt,
        parent=_reduce_transcript(parent_replay, is_same),
        head=_reduce_transcript(head_replay, is_same),
    )
    if check is None:
        return example
    if head_replay is None:
        return replace(example, check=check.label)
    quotation, reason = head_replay.grades.quotations.get(check.id, ""), head_replay.grades.reasons.get(check.id, "")
    return replace(example, check=check.label, quotation=quotation, grader_reason=reason)


def prefers_passing_replay(outcome: Outcome, side: Side) -> bool:
    """Return whether a row with `outcome` shows a passing replay of `side`, if that side both passed and failed."""
    if side is Side.PARENT:
        return outcome is not Outcome.IMPROVED
    return outcome in (Outcome.IMPROVED, Outcome.SAME)


def _select_replay(replays: Sequence[Replay], results: Results, preferred_result: bool) -> Replay | None:
    if preferred_result in results:
        return replays[results.index(preferred_result)]
    return replays[0] if replays else None


def _reduce_transcript(replay: Replay | None, should_truncate: bool) -> Transcript | None:
    if replay is None:
        return None
    transcript = replace(replay.transcript, written_files=())
    if not should_truncate:
        return transcript
    steps = [_truncate_step(step) for step in transcript.steps[:MAX_STEP_COUNT]]
    if omitted_count := len(transcript.steps) - len(steps):
        steps.append(f"[{omitted_count:,} more omitted]")
    return replace(transcript, steps=tuple(steps), answer=truncate_to_length(transcript.answer, MAX_MESSAGE_LENGTH))


def _truncate_step(step: str | Call | UserMessage) -> str | Call | UserMessage:
    if isinstance(step, Call):
        arguments, result = (truncate_to_length(text, MAX_STEP_LENGTH) for text in (step.arguments, step.result))
        return replace(step, arguments=arguments, result=result)
    if isinstance(step, UserMessage):
        return replace(step, text=truncate_to_length(step.text, MAX_STEP_LENGTH))
    return truncate_to_length(step, MAX_STEP_LENGTH)
