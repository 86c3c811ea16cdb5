"""Text similarity, and one-to-one matching by similarity."""

import re
from collections.abc import Callable, Sequence

_STEM_LENGTH = 5


def extract_stems(text: str) -> set[str]:
    """Return the lowercase words of `text`, each truncated to _STEM_LENGTH characters."""
    return {word[:_STEM_LENGTH] for word in re.findall(r"[^\W_]+", text.lower())}


def compute_dice_coefficient[T](first: set[T], second: set[T]) -> float:
    return 2 * len(first & second) / (len(first) + len(second) or 1)


def match_by_similarity[T](
    old_items: Sequence[T], new_items: Sequence[T], compute_similarity: Callable[[T, T], float], min_similarity: float
) -> dict[int, int]:
    """Map indexes of `old_items` one-to-one to indexes of `new_items`, greedily by descending similarity.

    Items whose similarity is below `min_similarity` are not matched.
    """
    candidates = sorted(
        (-compute_similarity(old_item, new_item), old_index, new_index)
        for old_index, old_item in enumerate(old_items)
        for new_index, new_item in enumerate(new_items)
    )
    matches: dict[int, int] = {}
    matched_new_indexes: set[int] = set()
    for negated_similarity, old_index, new_index in candidates:
        if -negated_similarity < min_similarity:
            break
        if old_index not in matches and new_index not in matched_new_indexes:
            matches[old_index] = new_index
            matched_new_indexes.add(new_index)
    return matches
