"""Checks for text that should not be in any file: secrets, invisible characters and merge conflict markers."""

import re
from collections.abc import Collection, Iterator

from bot.domain.digest import compute_digest
from bot.domain.files import File
from bot.domain.outcomes import Reason
from bot.lint.violations import Severity, Violation, locate_offset
from bot.skills.references import is_binary_file, is_markdown_path

MAX_MATCHES_PER_FILE = 100  # for each pattern
_LABEL_LENGTH = 12  # characters before a secret that may label it as an example
_MIN_DISTINCT_SECRET_CHARACTERS = 12

_SECRET_PATTERNS = {
    "a GitHub token": re.compile(r"gh[pousr]_[A-Za-z0-9]{36}\b|github_pat_\w{82}\b"),
    "an AWS access key": re.compile(r"A[KS]IA[A-Z2-7]{16}\b"),
    "a model provider's API key": re.compile(r"sk-(?:ant-[a-z]+\d\d|proj|svcacct|or-v1)-[\w-]{60,300}"),
    "a Slack token": re.compile(r"xox[bpa]-\d{9,14}-[\d-]{9,30}[A-Za-z0-9]{24,34}"),
    "a Stripe key": re.compile(r"[sr]k_live_[A-Za-z0-9]{24,120}"),
    "a Google API key": re.compile(r"AIza[\w-]{35}\b"),
    "a registry token": re.compile(r"npm_[A-Za-z0-9]{36}\b|hf_[A-Za-z]{34}\b|pypi-AgEI[\w-]{60,300}"),
    "a private key": re.compile(r"-----BEGIN [A-Z ]{0,12}PRIVATE KEY-----(?:(?:\s|\\n)++[A-Za-z0-9+/=]{60,80}+){2,}+"),
}
_PLACEHOLDER_SECRET = re.compile(r"example|xxxx|your|fake|dummy|sample|abcdef|123456", re.IGNORECASE)

# Tag characters are legitimate only in the flag of a region, and bidirectional overrides reorder the displayed text.
_REGION_FLAG = re.compile("\U0001f3f4[\U000e0061-\U000e007a\U000e0030-\U000e0039]{3,6}\U000e007f")
_INVISIBLE_TEXT = re.compile(
    "[\U000e0000-\U000e007f]+|[\u202d\u202e]|[\u200b-\u200d\u2060-\u2064\ufeff\ufe00-\ufe0f\U000e0100-\U000e01ef]{6,}"
)
_CONFLICT_START = re.compile(r"^<{7} ", re.MULTILINE)


def check_hidden_content(file: File) -> Iterator[Violation]:
    if is_binary_file(file):
        return
    text = file.text
    yield from _check_secrets(file.path, text)
    if not text.isascii():
        yield from _check_invisible_text(file.path, text)
    if "\0" in text and is_markdown_path(file.path):
        yield Violation(
            Reason.LINT_INVISIBLE_CHARACTERS,
            Severity.HOLD,
            f"{file.path.rpartition('/')[2]}:NUL",
            locate_offset(file.path, text, text.index("\0")),
            f"{file.path} contains a NUL character, so git and GitHub may treat it as binary and show no diff.",
            "Delete it.",
        )


def check_conflict_markers(file: File, code_block_lines: Collection[int]) -> Iterator[Violation]:
    """Check the Markdown `file`. Markers in `code_block_lines` are examples."""
    text = file.text
    for match, _ in zip(_CONFLICT_START.finditer(text), range(MAX_MATCHES_PER_FILE), strict=False):
        location = locate_offset(file.path, text, match.start())
        if location.start_line not in code_block_lines and text.find("\n>>>>>>> ", match.end()) >= 0:
            message = f"{file.path} has merge conflict markers."
            subject = file.path.rpartition("/")[2]
            yield Violation(
                Reason.LINT_CONFLICT_MARKERS, Severity.HOLD, subject, location, message, "Resolve the conflict."
            )
            return


def redact_secrets(text: str) -> str:
    for pattern in _SECRET_PATTERNS.values():
        text = pattern.sub("***", text)
    return text


def _check_secrets(path: str, text: str) -> Iterator[Violation]:
    for description, pattern in _SECRET_PATTERNS.items():
        secrets = (match for match in pattern.finditer(text) if _is_plausible_secret(match))
        for match, _ in zip(secrets, range(MAX_MATCHES_PER_FILE), strict=False):
            yield Violation(
                Reason.LINT_SECRET,
                Severity.HOLD,
                compute_digest(match[0]),
                locate_offset(path, text, match.start()),
                f"{path} contains what appears to be {description}.",
                "Revoke it, and read it from an environment variable instead.",
            )


def _is_plausible_secret(match: re.Match[str]) -> bool:
    prefix = match.string[max(0, match.start() - _LABEL_LENGTH) : match.start()].rpartition("\n")[2]
    if prefix[-1:].isalnum() or "example:" in prefix.lower() or _PLACEHOLDER_SECRET.search(match[0]):
        return False
    return len(set(match[0])) >= _MIN_DISTINCT_SECRET_CHARACTERS


def _check_invisible_text(path: str, text: str) -> Iterator[Violation]:
    text = _REGION_FLAG.sub("", text)
    matches = list(_INVISIBLE_TEXT.finditer(text))
    if not matches:
        return
    characters = "".join(match[0] for match in matches)
    yield Violation(
        Reason.LINT_INVISIBLE_CHARACTERS,
        Severity.HOLD,
        compute_digest(characters),
        locate_offset(path, text, matches[0].start()),
        f"{path} contains invisible characters, which a model reads and a reviewer does not see. "
        f"The first is U+{ord(characters[0]):04X}.",
        "Delete them, or write them as escape sequences.",
    )
