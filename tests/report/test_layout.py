from hypothesis import given
from hypothesis import strategies as st

from bot.report.layout import (
    TruncatableList,
    join_sections,
)
from tests.support.text_strategies import DETERMINISTIC_SETTINGS


@DETERMINISTIC_SETTINGS
@given(st.lists(st.lists(st.integers(0, 120), max_size=30), max_size=3), st.integers(200, 3000))
def test_layout_preserves_strings_and_counts_omitted_items(lengths_by_section, max_bytes):
    sections = [
        TruncatableList("item", [f"[{'é' * length}]\n" for length in item_lengths], "open\n", "close\n")
        for item_lengths in lengths_by_section
    ]
    text = join_sections(["first", *sections, "last"], max_bytes)
    omitted_count = sum(int(line[1:].split()[0]) for line in text.split("\n") if "left out" in line)
    assert len(text.encode()) <= max_bytes
    assert text.startswith("first")
    assert text.endswith("last")
    assert text.count("[") == text.count("]") == sum(map(len, lengths_by_section)) - omitted_count
    assert text.count("open") == text.count("close")
