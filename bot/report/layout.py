"""Layout of Markdown sections within a size limit in bytes."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.text.phrases import format_count

_SEPARATOR = "\n\n"


@dataclass(frozen=True)
class TruncatableList:
    """A section whose `items` are in descending order of importance, so that trailing ones may be omitted."""

    item_noun: str  # singular; used in the notice that counts the omitted items
    items: Sequence[str]
    prefix: str = ""
    suffix: str = ""

    @property
    def byte_count(self) -> int:
        """The size with no item omitted."""
        return _count_bytes(self.render_items(len(self.items)))

    def render_items(self, max_items: int) -> str:
        """Render the first `max_items` items, followed by a notice if any are omitted."""
        shown_items = self.items[:max_items]
        text = f"{self.prefix}{''.join(shown_items)}{self.suffix}" if shown_items else ""
        omitted_count = len(self.items) - len(shown_items)
        if omitted_count:
            text += f"\n*{format_count(omitted_count, self.item_noun)} left out for lack of room.*"
        return text

    def render_within_limit(self, max_bytes: int) -> str:
        """Render as many items as fit in `max_bytes`."""
        full_text = self.render_items(len(self.items))
        if _count_bytes(full_text) <= max_bytes:
            return full_text
        remaining_bytes = max_bytes - _count_bytes(self.prefix + self.suffix + self.render_items(0))
        item_count = 0
        for item in self.items:
            remaining_bytes -= _count_bytes(item)
            if remaining_bytes < 0:
                break
            item_count += 1
        return self.render_items(item_count)


type Section = str | TruncatableList


def join_sections(sections: Sequence[Section], max_bytes: int) -> str:
    """Join the non-empty `sections` with blank lines, within `max_bytes`.

    Strings are never truncated. The lists divide the remaining bytes equally, and are rendered smallest first so that
    the larger ones receive the bytes that the smaller ones do not use.
    """
    texts_by_index: dict[int, str] = {}
    lists_by_index: dict[int, TruncatableList] = {}
    remaining_bytes = max_bytes - len(_SEPARATOR) * len(sections)
    for index, section in enumerate(sections):
        if isinstance(section, str):
            texts_by_index[index] = section
            remaining_bytes -= _count_bytes(section)
        else:
            lists_by_index[index] = section

    for index in sorted(lists_by_index, key=lambda index: lists_by_index[index].byte_count):
        remaining_list_count = len(sections) - len(texts_by_index)
        texts_by_index[index] = lists_by_index[index].render_within_limit(remaining_bytes // remaining_list_count)
        remaining_bytes -= _count_bytes(texts_by_index[index])
    return _SEPARATOR.join(text.strip("\n") for _, text in sorted(texts_by_index.items()) if text)


def _count_bytes(text: str) -> int:
    return len(text.encode())
