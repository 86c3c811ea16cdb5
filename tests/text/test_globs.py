import pytest

from bot.text import globs


@pytest.mark.parametrize(
    ("path", "pattern", "expected_match"),
    [
        ("app/[id]/page.tsx", "app/[id]/*.tsx", True),
        ("app/[[...slug]]/page.tsx", "**/[[...slug]]/*", True),
        ("app/i/page.tsx", "app/[id]/*.tsx", True),
        ("app/x/page.tsx", "app/[id]/*.tsx", False),
        ("a.md", "[^a]*.md", False),
        ("a.yml", "*.{yml,yaml}", True),
    ],
)
def test_a_bracket_matches_as_a_class_or_literally(path, pattern, expected_match):
    assert globs.matches_glob(path, pattern) is expected_match


def test_a_glob_that_backtracks_is_rejected(monkeypatch):
    monkeypatch.setattr(globs, "GLOB_TIMEOUT_SECONDS", 0.05)
    with pytest.raises(ValueError, match="took more than"):
        globs.matches_glob("a" * 100 + "cb", "+(a|aa|?a)b")
