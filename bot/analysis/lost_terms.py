"""The terms that an editorial change cannot lose: numbers, flags, paths, code spans and negations."""

import re
from collections import Counter
from collections.abc import Sequence

from bot.analysis.skill_edit import EditedHunk

NEGATION = "a negation"

_LIST_NUMBER = re.compile(r"^[ \t#>]*\d+[.)][ \t]", re.MULTILINE)
_CODE_SPAN = re.compile(r"(?<!`)`([^`\n]{1,200})`(?!`)")
_NEGATION = re.compile(r"\b(?:no|not|never|none|nor|neither|without|unless|except|cannot|avoid)\b|n['\u2019]t\b", re.I)
_TERM_PATTERNS = (
    re.compile(r"(?<![\w.,])\d(?:[\d.,]{0,30}\d)?"),  # a number
    re.compile(r"(?<![\w-])--?[A-Za-z][\w-]{0,60}"),  # a flag
    re.compile(r"(?<![\w./~-])[\w.~-]{0,100}(?:/[\w.-]{0,100}\w){1,20}"),  # a path
)


def find_lost_terms(hunks: Sequence[EditedHunk]) -> dict[EditedHunk, list[str]]:
    """Return the terms that each of `hunks` removes, unless the edit adds them again where the agent can reach them."""
    surplus: Counter[str] = Counter()
    lost_by_hunk: dict[EditedHunk, Counter[str]] = {}
    for edited_hunk in hunks:
        removed_terms, added_terms = _count_terms(edited_hunk.hunk.removed), _count_terms(edited_hunk.hunk.added)
        lost_by_hunk[edited_hunk] = removed_terms - added_terms
        if edited_hunk.is_reachable:
            surplus += added_terms - removed_terms
    added_lines = {line.strip() for each in hunks if each.is_reachable for line in each.hunk.added.splitlines()}

    terms_by_hunk = {}
    for edited_hunk, lost_terms in lost_by_hunk.items():
        terms = [term for term in lost_terms if term == NEGATION or not _is_restored(term, edited_hunk, surplus)]
        if NEGATION in terms and _are_negations_moved(edited_hunk, added_lines):
            terms.remove(NEGATION)
        if terms:
            terms_by_hunk[edited_hunk] = terms
    return terms_by_hunk


def _is_restored(term: str, edited_hunk: EditedHunk, surplus: Counter[str]) -> bool:
    """Return whether another hunk adds `term`, or `edited_hunk` only drops the backticks around it."""
    return term in surplus or (term.startswith("`") and term.strip("`") in edited_hunk.hunk.added)


def _are_negations_moved(edited_hunk: EditedHunk, added_lines: set[str]) -> bool:
    """A negation is too common to be matched alone, so its whole line must reappear."""
    lines = edited_hunk.hunk.removed.splitlines()
    return all(line.strip() in added_lines for line in lines if _NEGATION.search(line))


def _count_terms(text: str) -> Counter[str]:
    text = _LIST_NUMBER.sub("", text)
    terms = Counter(f"`{span}`" for span in _CODE_SPAN.findall(text))
    for pattern in _TERM_PATTERNS:
        terms.update(pattern.findall(text))
    terms[NEGATION] = len(_NEGATION.findall(text))
    return +terms
