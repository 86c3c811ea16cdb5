"""Extracts the target of a call (its recipient, ID or amount) in a canonical form, so that targets can be compared."""

import re
from collections.abc import Iterator
from decimal import Decimal

from bot.effects.tool_name_classifier import split_identifier

_IDENTIFYING_WORDS = frozenset(
    "to cc bcc recipient email address channel user username login assignee reviewer owner org repo repository"
    " id key number issue pr ticket order invoice account customer payee amount total price quantity currency"
    " name path url host bucket table database branch base ref namespace cluster project group region env"
    " environment".split()
)
# The value of an argument with one of these names can have several words: `Bo Li`, `12 EUR`.
_PHRASE_ARGUMENT_WORDS = frozenset("to cc bcc recipient assignee reviewer customer payee amount total price".split())
# The value of an argument with one of these names differs in every call.
_GENERATED_VALUE_WORDS = frozenset("idempotency idempotent trace correlation nonce".split())
_EMAIL_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")
_NUMBER = re.compile(r"[#$€£]?(\d{1,30}(?:,\d{3})*(?:\.\d{1,30})?)")
_MAX_VALUE_LENGTH = 200
_MAX_PHRASE_WORDS = 4
_MAX_DEPTH = 4


def canonicalize_value(value: object) -> str:
    """Return the canonical form of `value`: `#12`, `12` and `12.0` all give "12".

    Return "" for free text, which is a value that has several words or exceeds the length limit.
    """
    text = str(value).strip().lower()
    if len(text) > _MAX_VALUE_LENGTH or len(text.split()) != 1:
        return ""
    number_match = _NUMBER.fullmatch(text)
    if not number_match:
        return text
    number = Decimal(number_match[1].replace(",", ""))
    return f"{number.normalize():f}"


def extract_call_target(arguments: object) -> str:
    """Return the identifying values in `arguments` as sorted, space-separated `name=value` pairs."""
    return " ".join(sorted(set(_extract_identifiers("", arguments, _MAX_DEPTH))))


def _extract_identifiers(name: str, value: object, remaining_depth: int) -> Iterator[str]:
    if remaining_depth < 0 or value is None or isinstance(value, bool):
        return
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _extract_identifiers(key, item, remaining_depth - 1)
    elif isinstance(value, list):
        for item in value:
            yield from _extract_identifiers(name, item, remaining_depth - 1)
    else:
        yield from _format_identifiers(name, str(value))


def _format_identifiers(name: str, value: str) -> list[str]:
    """Return the `name=value` pairs for one scalar argument, or no pairs if `name` does not identify a target."""
    words = split_identifier(name)
    if not words or _GENERATED_VALUE_WORDS.intersection(words):
        return []
    keywords = {words[-1], words[-1].removesuffix("s")}
    if "amount" in words:
        keywords.add("amount")
    if not keywords & _IDENTIFYING_WORDS:
        return []
    allows_phrase = bool(keywords & _PHRASE_ARGUMENT_WORDS)
    canonical_values = _canonicalize_phrase(value) if allows_phrase else [canonicalize_value(value)]
    return [f"{'_'.join(words)}={canonical_value}" for canonical_value in canonical_values if canonical_value]


def _canonicalize_phrase(text: str) -> list[str]:
    """Return the email addresses in `text` (`Bo <bo@example.com>`), or else its words joined if it is short."""
    addresses = _EMAIL_ADDRESS.findall(text.lower())
    if addresses:
        return addresses
    words = text.split()
    if len(words) > _MAX_PHRASE_WORDS:
        return []
    return ["_".join(canonicalize_value(word) for word in words)]
