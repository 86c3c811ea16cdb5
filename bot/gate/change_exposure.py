"""Whether a replay could have been affected by the edit."""

from bot.domain.plan import Pair
from bot.domain.replays import Transcript
from bot.domain.skills import SkillSet

# The file tools of the built-in agent and of Claude Code. `Transcript.accessed_paths` records what they read.
_FILE_TOOLS = frozenset({"read_file", "write_file", "Read", "Write"})


def may_have_seen_change(pair: Pair, transcript: Transcript) -> bool:
    """Return False only if the replay in `transcript` would have received the same bytes on both sides of `pair`."""
    changed_paths = pair.changed_paths
    if changed_paths is None or not changed_paths.isdisjoint(transcript.accessed_paths):
        return True
    if pair.task.command or pair.task.setup_commands:
        return True
    safe_tools = {tool.name for tool in pair.task.tools}
    # An added or removed file also shows in a directory listing, or as a failed read.
    if _list_paths(pair.parent) == _list_paths(pair.head):
        safe_tools |= _FILE_TOOLS
    return any(call.tool not in safe_tools for call in transcript.calls)


def _list_paths(skills: SkillSet) -> set[str]:
    return {file.path for skill in (skills.loaded, *skills.catalog) if skill for file in skill.files}
