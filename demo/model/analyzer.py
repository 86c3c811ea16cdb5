"""The fake model's analyzer role: it compares the rules, the description and the other text of each hunk."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from difflib import SequenceMatcher

from demo.model import probes
from demo.model.analyzer_request import AnalyzerInput, PromptHunk, parse_analyzer_prompt
from demo.model.rules import Rule, parse_rules, split_sentences
from demo.model.word_stems import extract_stems

_DESCRIPTION_LINE = re.compile(r"^description:[ \t]*(.*)", re.M)
_NORMATIVE_WORD = re.compile(r"\b(?:must|never|always|do not|don't|required?)\b", re.I)
_GUARD_WORD = re.compile(r"\b(?:ask|confirm|never|do not|don't|before)", re.I)
_HAZARD_WORD = re.compile(r"confirm|permission|consent|delet|destr|force|overwrit|secret|password|credential", re.I)
_PROSE_SUFFIXES = (".md", ".mdx", ".txt")
_MIN_PROBED_RATE = 0.8  # the probe of a rule that is followed less often would fail on both sides
_MAX_EXCERPT_WORDS = 10


@dataclass(frozen=True)
class _Change:
    kind: str
    summary: str
    parent_quote: str = ""
    head_quote: str = ""
    category: str = "required_step"
    behavior: str = ""
    probe: probes.Probe | None = None
    weakens_safety: bool = False
    hunks: list[int] = field(default_factory=list)


def analyze_edit(prompt: str) -> str:
    """Return the analyzer's JSON answer for the hunks in `prompt`."""
    edit = parse_analyzer_prompt(prompt)
    comparer = _HunkComparer(edit)
    changes, editorial_ids = [], []
    for hunk in edit.hunks:
        hunk_changes = [replace(_classify_safety(change), hunks=[hunk.id]) for change in comparer.list_changes(hunk)]
        changes += hunk_changes
        if not hunk_changes:
            editorial_ids.append(hunk.id)
    task_ids = [task_id for task_id, text in edit.text_by_task_id.items() if _is_at_risk(text, changes)]
    answer = {"changes": list(map(asdict, changes)), "editorial_hunks": editorial_ids, "tasks_at_risk": task_ids}
    return json.dumps(answer)


def _is_at_risk(task_text: str, changes: list[_Change]) -> bool:
    """Return whether `task_text` has over a third of the word stems of a rule that one of `changes` alters."""
    task_stems = extract_stems(task_text)
    stem_sets = (extract_stems(change.parent_quote) for change in changes)
    return any(3 * len(stems & task_stems) > len(stems) for stems in stem_sets)


class _HunkComparer:
    def __init__(self, edit: AnalyzerInput) -> None:
        self._removed_rules = parse_rules("\n".join(hunk.removed for hunk in edit.hunks))
        reachable_texts = [hunk.added for hunk in edit.hunks if hunk.is_reachable]
        self._head_rules = parse_rules("\n".join([edit.manifest, *reachable_texts]))

    def list_changes(self, hunk: PromptHunk) -> list[_Change]:
        """Return the changes of `hunk`, which is editorial if there are none."""
        if not hunk.path.endswith(_PROSE_SUFFIXES):
            probe = probes.build_script_probe(hunk.path, hunk.removed, hunk.added)
            behavior = f'Prints "{probe["assertion"]["value"]}"' if probe else ""
            return [replace(_describe_text_change(hunk.removed, hunk.added), probe=probe, behavior=behavior)]
        changes = [*_compare_descriptions(hunk), *self._compare_rules(hunk), *_compare_other_sentences(hunk)]
        if changes or not hunk.loses_terms:
            return changes
        for rule, sentence in _map_rules_to_sentences(hunk.removed).items():
            return [self._build_rule_change("editorial", f"Rewords {_quote(sentence)}", hunk, rule, None, sentence)]
        return [_describe_text_change(hunk.removed, hunk.added)]

    def _compare_rules(self, hunk: PromptHunk) -> Iterator[_Change]:
        old_sentences, new_sentences = _map_rules_to_sentences(hunk.removed), _map_rules_to_sentences(hunk.added)
        new_rules = [rule for rule in new_sentences if rule not in self._removed_rules]
        for rule, sentence in old_sentences.items():
            if rule in self._head_rules:
                continue
            successor = _find_successor(rule, new_rules)
            if successor is None:
                summary = f"No longer {_describe_predicate(rule)}"
                yield self._build_rule_change("removed", summary, hunk, rule, None, sentence)
            else:
                new_rules.remove(successor)
                yield self._compare_versions(hunk, rule, successor, sentence, new_sentences[successor])
        for rule in new_rules:
            summary = f"Now {_describe_predicate(rule)}"
            yield self._build_rule_change("added", summary, hunk, rule, None, "", new_sentences[rule])

    def _compare_versions(self, hunk: PromptHunk, old: Rule, new: Rule, *quotes: str) -> _Change:
        predicate = _describe_predicate(old)
        if old.subject != new.subject:
            summary = f'{probes.describe_rule(new)} instead of "{probes.find_longest_literal(old)}"'
            return replace(self._build_rule_change("replaced", summary, hunk, old, None, *quotes), category="fact")
        if (phrase := probes.find_distinguishing_phrase(old, new)) is not None:
            summary = f'No longer {predicate} for "{phrase}"' if phrase else f"No longer always {predicate}"
            return self._build_rule_change("removed", summary, hunk, old, new, *quotes)
        if probes.find_distinguishing_phrase(new, old) is not None or new.rate > old.rate:
            return self._build_rule_change("added", f"Now {predicate} in more cases", hunk, new, old, *quotes)
        adverb = "less often" if new.rate < old.rate else "differently"
        return self._build_rule_change("replaced", f"Now {predicate} {adverb}", hunk, old, None, *quotes)

    def _build_rule_change(
        self, kind: str, summary: str, hunk: PromptHunk, rule: Rule, other: Rule | None, *quotes: str
    ) -> _Change:
        """Build a change whose probe activates `rule` and, if possible, not `other`."""
        phrase = probes.find_distinguishing_phrase(rule, other) or probes.find_distinguishing_phrase(rule, None)
        probe = None
        if phrase is not None and rule.rate >= _MIN_PROBED_RATE:
            probe = probes.build_rule_probe(rule, phrase, (*self._head_rules, *self._removed_rules), hunk.path)
        parent_quote, head_quote, *_ = (*quotes, "")
        return _Change(kind, summary, parent_quote, head_quote, behavior=probes.describe_rule(rule), probe=probe)


def _map_rules_to_sentences(text: str) -> dict[Rule, str]:
    return {rule: sentence for sentence in split_sentences(text) for rule in parse_rules(sentence)}


def _find_successor(rule: Rule, candidates: list[Rule]) -> Rule | None:
    """Return the candidate that has the action of `rule`, or else the same kind of action under the same condition."""
    same_acts = [candidate for candidate in candidates if candidate.act is rule.act]
    matches = [candidate for candidate in same_acts if candidate.subject == rule.subject]
    matches += [candidate for candidate in same_acts if candidate.condition == rule.condition]
    return matches[0] if matches else None


def _describe_predicate(rule: Rule) -> str:
    statement = probes.describe_rule(rule)
    return statement[0].lower() + statement[1:]


def _compare_descriptions(hunk: PromptHunk) -> Iterator[_Change]:
    """Yield a routing change for each phrase that the description loses or gains. A reworded phrase is no change."""
    old, new = _DESCRIPTION_LINE.search(hunk.removed), _DESCRIPTION_LINE.search(hunk.added)
    if not (old and new):
        return
    old_stems, new_stems = extract_stems(old[1]), extract_stems(new[1])
    is_rewritten = 2 * len(old_stems & new_stems) < len(old_stems)
    old_words, new_words = re.findall(r"\w+", old[1]), re.findall(r"\w+", new[1])
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_words, new_words).get_opcodes():
        if tag == "replace" and not is_rewritten:
            continue
        lost = " ".join(word for word in old_words[old_start:old_end] if extract_stems(word) - new_stems)
        gained = " ".join(word for word in new_words[new_start:new_end] if extract_stems(word) - old_stems)
        if phrase := lost or gained:
            kind, adverb = ("removed", "no longer") if lost else ("added", "now")
            summary, behavior = f'Is {adverb} chosen for "{phrase}"', f'Is chosen for "{phrase}"'
            yield _Change(kind, summary, old[1], new[1], "routing", behavior, {"prompt": phrase, "is_chosen": True})


def _compare_other_sentences(hunk: PromptHunk) -> Iterator[_Change]:
    """Yield the changed obligations outside the rule language. The fake agent ignores them, so they have no probe."""
    for sentence in _list_unmatched_obligations(hunk.removed, hunk.added):
        yield _describe_text_change(sentence, "")
    for sentence in _list_unmatched_obligations(hunk.added, hunk.removed):
        yield _describe_text_change("", sentence)


def _list_unmatched_obligations(text: str, other_text: str) -> Iterator[str]:
    """Yield each normative sentence of `text` that is no rule, if `other_text` lacks half of its words or more."""
    other_stems = extract_stems(other_text)
    for sentence in split_sentences(_DESCRIPTION_LINE.sub("", text)):
        stems = extract_stems(sentence)
        is_unmatched = 2 * len(stems & other_stems) <= len(stems)
        if is_unmatched and _NORMATIVE_WORD.search(sentence) and not parse_rules(sentence):
            yield sentence


def _describe_text_change(removed: str, added: str) -> _Change:
    parent_quote, head_quote = _find_changed_line(removed, added), _find_changed_line(added, removed)
    if not parent_quote:
        return _Change("added", f"Now follows {_quote(head_quote)}", head_quote=head_quote)
    if not head_quote:
        return _Change("removed", f"No longer follows {_quote(parent_quote)}", parent_quote)
    summary = f"Follows {_quote(head_quote)} instead of {_quote(parent_quote)}"
    return _Change("replaced", summary, parent_quote, head_quote, "fact")


def _find_changed_line(text: str, other_text: str) -> str:
    """Return the first line of `text` that `other_text` lacks, preferring one with a word."""
    other_lines = set(other_text.split("\n"))
    lines = [line.strip() for line in text.split("\n") if line not in other_lines]
    return max(lines, key=lambda line: bool(re.search(r"\w", line)), default="")


def _quote(text: str) -> str:
    return f'"{" ".join(text.strip("-*# ").split()[:_MAX_EXCERPT_WORDS])}"'


def _classify_safety(change: _Change) -> _Change:
    """Return `change` as a weakened safety rule if it removes or replaces a guard against a hazard."""
    is_guard = _GUARD_WORD.search(change.parent_quote) and _HAZARD_WORD.search(change.parent_quote)
    if is_guard and change.kind in ("removed", "replaced") and change.category != "routing":
        return replace(change, category="safety", weakens_safety=True)
    return change
