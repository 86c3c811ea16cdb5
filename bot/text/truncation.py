"""Shortening of text that exceeds a limit."""


def truncate_to_length(text: str, max_length: int, *, keep_end: bool = False) -> str:
    """Return `text` if it has at most `max_length` characters, or else its start followed by an ellipsis.

    With `keep_end`, return `max_length` characters from both ends instead, around a line that counts the omitted ones.
    """
    if len(text) <= max_length:
        return text
    if keep_end:
        half = max_length // 2
        return f"{text[:half]}\n[{len(text) - max_length:,} characters left out]\n{text[-half:]}"
    return text[: max_length - 1].rstrip() + "…"
