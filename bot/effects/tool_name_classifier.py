"""Classifies the name of a tool or a subcommand by its verbs."""

import re

from bot.domain.side_effects import Effect

EXECUTION_VERBS = ("run", "exec", "execute", "ssh")  # The executed program or query can have any effect.

_RETRIEVAL_VERBS = frozenset(
    "get list read search find fetch view show describe lookup query count inspect browse retrieve download".split()
)
# In ascending order of severity.
_VERBS_BY_EFFECT = {
    Effect.READ: " ".join(_RETRIEVAL_VERBS) + " ls cat head status info log logs diff history check checks validate"
    " verify watch wait top explain preview plan template lint whoami version help exists calculate convert estimate"
    " clone pull",
    Effect.WRITE_REVERSIBLE: "add set update edit modify patch put save write rename move label unlabel annotate tag"
    " assign unassign mark pin unpin lock unlock reopen checkout init login use configure build",
    Effect.WRITE_IRREVERSIBLE: "create insert close merge push publish deploy release apply approve reject submit"
    " cancel archive install upgrade rollback restart start stop scale replace upload sync cp mv rerun dispatch"
    " trigger invoke grant enable disable fork",
    Effect.EXTERNAL_SEND: "send post comment reply email mail message notify invite share forward tweet sms review",
    Effect.SPEND: "pay buy purchase charge refund transfer order book subscribe reimburse payment payout",
    Effect.DESTRUCTIVE: "delete remove rm rb destroy drop purge erase wipe truncate terminate kill revoke uninstall"
    " prune drain clear flush",
}
_EFFECTS_BY_SEVERITY = list(_VERBS_BY_EFFECT)
_EFFECT_BY_VERB = {verb: effect for effect, verbs in _VERBS_BY_EFFECT.items() for verb in verbs.split()}
_NOUN_VERBS = frozenset(  # verbs that are also nouns
    "label tag build release archive trigger fork patch update lock merge deploy post comment reply email mail message"
    " invite share tweet sms review charge refund transfer order book purchase payment payout".split()
)
_INSPECTION_VERBS = frozenset(
    "get list show describe retrieve lookup check validate preview calculate estimate".split()
)
# These mean a read only as the first word of a name: `change_status` and `open_pull_request` are not reads.
_FIRST_WORD_READ_VERBS = frozenset("head status log logs history top plan template version pull count".split())
_CONJUNCTIONS = frozenset(("and", "or", "then"))
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def split_identifier(name: str) -> list[str]:
    """Split `name` into lowercase words: `closeIssue`, `close_issue` and `close-issue` give the same result."""
    return [word.lower() for word in _WORD.findall(name)]


def classify_by_verbs(name: str) -> Effect:
    """Return the effect of the most severe verb in `name`.

    A verb that is the object of a read does not count, as in `get_close_reason` and `comment_list`.
    """
    words = split_identifier(name)
    effects = [_EFFECT_BY_VERB[word] for index, word in enumerate(words) if _is_verb_at(words, index)]
    effect = max(effects, key=_EFFECTS_BY_SEVERITY.index, default=Effect.UNCLASSIFIED)
    if effect is not Effect.DESTRUCTIVE and _is_inspection(words):
        return Effect.READ
    if effect is Effect.READ and words[0] in EXECUTION_VERBS:
        return Effect.UNCLASSIFIED
    if words[-2:] == ["create", "draft"]:
        return Effect.WRITE_REVERSIBLE
    return effect


def _is_verb_at(words: list[str], index: int) -> bool:
    """Return whether `words[index]` is a known verb that is not used as a noun."""
    word = words[index]
    if word not in _EFFECT_BY_VERB:
        return False
    if word in _FIRST_WORD_READ_VERBS and index > 0:
        return False
    is_object_of_read = word in _NOUN_VERBS and not _RETRIEVAL_VERBS.isdisjoint([*words[:index], words[-1]])
    return not is_object_of_read


def _is_inspection(words: list[str]) -> bool:
    """Return whether `words` are an inspection verb and its object, unlike `get_or_create_user` and `list_create`."""
    if not words or words[0] not in _INSPECTION_VERBS or _CONJUNCTIONS.intersection(words):
        return False
    return words[-1] in _NOUN_VERBS or _EFFECT_BY_VERB.get(words[-1], Effect.READ) is Effect.READ
