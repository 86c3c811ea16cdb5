"""Approximate costs of model calls, computed before any call is made."""

import posixpath

from bot.domain.plan import Pair
from bot.domain.roles import Role
from bot.domain.skills import Skill
from bot.domain.tasks import AssertionType
from bot.domain.usage import CHARACTERS_PER_TOKEN, Usage
from bot.text.phrases import format_count
lazy from bot.llm.registry import ModelRegistry

BASE_PROMPT_TOKENS = 400  # instructions and built-in tools
RESPONSE_TOKENS = 400
AGENT_CALLS_PER_REPLAY = 2  # one to call a tool, one to answer
JUDGE_PROMPT_TOKENS = 1000
MAX_READ_LENGTH = 80_000  # characters; of many linked documents, an agent reads a few


def estimate_replay_usage(models: ModelRegistry, pair: Pair) -> Usage:
    usage = Usage(replays=1)
    if not pair.task.command:
        if pair.head.loaded:
            call_count, skill_length = AGENT_CALLS_PER_REPLAY, len(pair.head.loaded.body)
        else:
            call_count, skill_length = 1, sum(len(skill.description) for skill in pair.head.catalog)
        prompt_tokens = BASE_PROMPT_TOKENS + (skill_length + len(pair.task.prompt)) // CHARACTERS_PER_TOKEN
        read_tokens = _estimate_read_length(pair.head.loaded) // CHARACTERS_PER_TOKEN if pair.head.loaded else 0
        usage += models.price_tokens(Role.AGENT, call_count * prompt_tokens + read_tokens, RESPONSE_TOKENS)
    if any(check.type is AssertionType.PROSE for check in pair.checks):
        usage += estimate_regrading_usage(models, 1)
    return usage


def _estimate_read_length(skill: Skill) -> int:
    """Estimate how much the agent reads of the documents that the body of `skill` names."""
    documents = (file for file in skill.files if file.path.endswith(".md") and not file.path.endswith("SKILL.md"))
    linked_length = sum(len(file.content) for file in documents if posixpath.basename(file.path) in skill.body)
    return min(linked_length, MAX_READ_LENGTH)


def estimate_call_usage(models: ModelRegistry, role: Role, prompt_length: int) -> Usage:
    """Estimate one call of the analyzer, the drafter or the intent classifier, with `prompt_length` characters."""
    return models.price_tokens(role, BASE_PROMPT_TOKENS + prompt_length // CHARACTERS_PER_TOKEN, 3 * RESPONSE_TOKENS)


def estimate_regrading_usage(models: ModelRegistry, grading_count: int) -> Usage:
    return models.price_tokens(Role.JUDGE, grading_count * JUDGE_PROMPT_TOKENS, grading_count * RESPONSE_TOKENS)


def format_estimate(estimate: Usage) -> str:
    price = f", ${estimate.usd:,.2f}" if estimate.usd else ""
    return f"about {format_count(estimate.replays, 'replay')} ({estimate.tokens:,} tokens{price})"
