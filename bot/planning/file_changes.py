"""Describes the changes of a file that a diff of its normalized text does not show."""

from codecs import BOM_UTF8

from bot.domain.files import File
from bot.skills.references import is_binary_file


def describe_file_changes(old_file: File | None, new_file: File | None) -> tuple[str, ...]:
    """Return predicates that follow "the file", for the mode, the line endings and the byte order mark."""
    if old_file is None or new_file is None:
        return ()
    changes = []
    if old_file.executable != new_file.executable:
        changes.append(f"{'gains' if new_file.executable else 'loses'} its executable bit")
    old_content, new_content = old_file.content, new_file.content
    if is_binary_file(old_file) or is_binary_file(new_file):
        return tuple(changes)
    old_endings, new_endings = _detect_line_endings(old_content), _detect_line_endings(new_content)
    if old_endings and new_endings and old_endings != new_endings:
        changes.append(f"changes its line endings from {old_endings} to {new_endings}")
    if old_content.startswith(BOM_UTF8) != new_content.startswith(BOM_UTF8):
        changes.append(f"{'gains' if new_content.startswith(BOM_UTF8) else 'loses'} a byte order mark")
    return tuple(changes)


def _detect_line_endings(content: bytes) -> str | None:
    line_count, crlf_count = content.count(b"\n"), content.count(b"\r\n")
    if not line_count:
        return None
    if not crlf_count:
        return "LF"
    return "CRLF" if crlf_count == line_count else "mixed"
