"""Parses the arguments of `/referee` commands, and formats their replies."""

import re
from collections.abc import Collection, Iterable

from bot.report.gfm import escape_markdown, format_code_block

APPROVAL_CODE_PATTERN = re.compile(r"[0-9a-f]{32}", re.IGNORECASE)
MAX_LISTED_ROW_IDS = 10
MAX_QUOTED_ID_LENGTH = 200
HELP_TEXT = """\
| Comment | Who | Effect |
|---|---|---|
| `/referee review` | write access | Reviews the current head. Retries errors, and gives held pairs more replays. |
| `/referee approve [CODE] [ID...]` | write access; not the author or a pusher | Approves those holds, or all of them. |
| `/referee override CODE REASON` | admin or maintainer | Accepts a block or an error, on the record. |
| `/referee revoke [ID...]` | write access | Withdraws those approvals and overrides, or all of them and `trust`. |
| `/referee trust` | write access | Lets later pushes be reviewed unasked, within one review's budget in total. |
| `/referee ablate` | write access | Measures which hunk of the edit moved the results. |
| `/referee help` | write access | Shows this table. |

The check prints each command with its `CODE`, which names the skills and the results that it shows. \
Admins and maintainers may approve their own pull requests."""


class CommandRejectedError(Exception):
    """The command was not run. The message is the reply, in Markdown."""


def split_approval_code(arguments: str) -> tuple[str | None, str]:
    """Return the approval code at the start of `arguments`, if there is one, and the remaining text."""
    first_word, _, remaining_text = arguments.partition(" ")
    approval_code = first_word.strip("`")
    if APPROVAL_CODE_PATTERN.fullmatch(approval_code):
        return approval_code.lower(), remaining_text
    return None, arguments


def select_row_ids(row_ids: Collection[str], row_ids_text: str) -> tuple[set[str], str]:
    """Return those of `row_ids` that are in `row_ids_text`, or all if it is blank, and the unmatched text as Markdown.

    An ID may contain spaces, so longer IDs are matched first.
    """
    unmatched_text = f" {row_ids_text.replace('`', '')} "
    if unmatched_text.isspace():
        return set(row_ids), ""
    selected_ids = set()
    for row_id in sorted(set(row_ids), key=len, reverse=True):
        normalized_id = " ".join(row_id.replace("`", "").split())
        unmatched_text, match_count = re.subn(rf"(?<= ){re.escape(normalized_id)},?(?= )", "", unmatched_text)
        if match_count:
            selected_ids.add(row_id)
    return selected_ids, escape_markdown(unmatched_text.strip(), MAX_QUOTED_ID_LENGTH)


def format_row_ids(row_ids: Iterable[str]) -> str:
    unique_ids = list(dict.fromkeys(row_ids))
    text = ", ".join(escape_markdown(f"`{row_id}`", MAX_QUOTED_ID_LENGTH) for row_id in unique_ids[:MAX_LISTED_ROW_IDS])
    if len(unique_ids) > MAX_LISTED_ROW_IDS:
        text += f" and {len(unique_ids) - MAX_LISTED_ROW_IDS} more"
    return text


def format_suggested_command(reason: str, command: str) -> str:
    code_block = format_code_block([f"/referee {command}".strip()])
    return f"{reason} Read the current check, and if you accept it, comment:\n\n{code_block}"
