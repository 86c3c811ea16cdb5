"""Hypothesis strategies for text that contains markup and control characters."""

from hypothesis import settings
from hypothesis import strategies as st

DETERMINISTIC_SETTINGS = settings(derandomize=True, deadline=None, database=None)

MARKUP_FRAGMENTS = [
    *"\\`*_[]()<>|~&#@$:!-+=.\"' \n\r\t\x00\x1b\x9b\u202e\u2028\ud800\U000e0041\xa0é😀a1",
    *("```", "~~~", "    ", "\n\n", "1.", "---", "&amp;", "&#64;", "<b>", "</details>", "<!--", "[^1]", "[ ]"),
    *("octocat", "#12", "GH-1", "http://", "www.", "example.com", ":tada:", "mailto:", "[bold]", "`x`"),
]
hostile_text = st.lists(st.sampled_from(MARKUP_FRAGMENTS) | st.characters(), max_size=14).map("".join)
