import unicodedata

from hypothesis import given

from bot.text.sanitization import escape_control_characters
from tests.support.text_strategies import DETERMINISTIC_SETTINGS, hostile_text


@DETERMINISTIC_SETTINGS
@given(hostile_text)
def test_no_control_or_bidi_character_remains(text):
    remaining_characters = set(escape_control_characters(text)) - set("\t\n\u200c\u200d")
    assert not {unicodedata.category(character) for character in remaining_characters} & {"Cc", "Cf", "Cs", "Zl", "Zp"}


def test_control_characters_are_escaped_and_joiners_are_preserved():
    assert escape_control_characters("a\u202eb\r\n👩\u200d💻") == "a<U+202E>b\n👩\u200d💻"
