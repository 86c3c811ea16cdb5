"""The findings and notes that need no replay. A finding's key digests content, so an approval survives a rebase."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from bot.domain.errors import UnreadableError
from bot.domain.files import Location
from bot.domain.outcomes import Reason
from bot.domain.plan import Note
from bot.domain.rows import Finding
from bot.domain.settings import Settings
from bot.planning.changeset import Changeset
from bot.planning.finding_builders import build_error, build_hold
from bot.planning.front_matter import check_front_matter
from bot.planning.skill_change import SkillChange
from bot.planning.task_findings import check_tasks
from bot.skills.manifest import MANIFEST_FILENAME
from bot.skills.settings import SETTINGS_PATHS, find_settings_path
from bot.skills.version import SkillTooLargeError
from bot.text.phrases import format_count, format_list

_YAML_KEY_BY_SETTINGS_FIELD = {
    "advisory": "mode",
    "allow_untested": "untested",
    "hold_untested": "untested",
    "strict_hard_calls": "hard_calls",
    "excluded_paths": "exclude",
    "muted_tasks": "mute",
    "probes_per_skill": "probes",
}


def collect_findings(changeset: Changeset) -> Iterator[Finding | Note]:
    yield from _check_settings(changeset)
    for miscased_skill in changeset.miscased_skills:
        path = miscased_skill.manifest_path
        message = f"{path} was not replayed. Rename it to {MANIFEST_FILENAME}: agents on Linux skip any other spelling."
        yield build_hold(path, Reason.UNREADABLE, message, miscased_skill.changed_blobs, Location(path))
    for skill in changeset.skills:
        yield from _check_skill(changeset, skill)
    for label, cause in changeset.merge_failure_by_label.items():
        message = f"The base has changed {label} too, and {cause}. The merged text was not replayed."
        content = [(skill.base.digest, skill.head.digest) for skill in changeset.skills if skill.label == label]
        yield build_hold(f"{label}:stale", Reason.STALE_BASE, message, content or changeset.revisions.head)
    if changeset.revisions.unmerged_head_tree:
        yield Note("The base has changed the same skills, so the merge result was compared with the tip of the base.")
    if changeset.excluded_labels:
        yield Note(f"Not reviewed, because `exclude` matches: {format_list(changeset.excluded_labels)}.")


def _check_settings(changeset: Changeset) -> Iterator[Finding | Note]:
    base_settings, head_settings = changeset.base_settings, changeset.head_settings
    skill_digests = [skill.head.digest for skill in changeset.skills if skill.needs_replay]
    if changeset.has_changed_settings:
        if isinstance(head_settings, UnreadableError):
            yield build_error("settings", head_settings, skill_digests, head_settings.location)
        else:
            yield _build_settings_hold(changeset, head_settings)
    elif isinstance(base_settings, UnreadableError):
        if skill_digests:
            yield build_error("settings", base_settings, skill_digests)
        else:
            yield Note(f"No skill can be reviewed until the settings are fixed: {base_settings}")


def _build_settings_hold(changeset: Changeset, head_settings: Settings) -> Finding:
    path = find_settings_path(changeset.revisions.get_tree(changeset.revisions.head))
    if isinstance(changeset.parent_settings, UnreadableError):
        message = f"Fixes the settings, which could not be read ({changeset.parent_settings})."
    else:
        parent_values = asdict(changeset.parent_settings)
        changed_keys = dict.fromkeys(
            _YAML_KEY_BY_SETTINGS_FIELD.get(field, field)
            for field, value in asdict(head_settings).items()
            if parent_values[field] != value
        )
        message = f"Changes {', '.join(changed_keys)} in {path or SETTINGS_PATHS[0]}. "
        message += "This review ran under the base's settings."
    return build_hold("settings", Reason.SETTINGS_CHANGED, message, head_settings, Location(path) if path else None)


def _check_skill(changeset: Changeset, skill: SkillChange) -> Iterator[Finding | Note]:
    if skill.head.directory is None:
        yield _check_removal(skill, changeset.removal_risks_by_label[skill.label])
        return
    yield from _check_loadability(skill)
    yield from _check_skipped_files(skill)
    yield from _check_auxiliary_files(skill)
    if skill.head.version and not skill.new_fatal_violation:
        yield from check_front_matter(skill.label, skill.parent.version, skill.head.version)
    yield from check_tasks(skill)


def _check_removal(skill: SkillChange, risks: Sequence[str]) -> Finding | Note:
    task_count = len(skill.suite_diff.base_tasks)
    task_clause = f" and its {format_count(task_count, 'task')}" if task_count else ""
    message = " ".join((f"Removes the skill {skill.label}{task_clause}.", *risks))
    return build_hold(f"{skill.label}:removed", Reason.SKILL_REMOVED, message, risks) if risks else Note(message)


def _check_auxiliary_files(skill: SkillChange) -> Iterator[Note]:
    parent, head = skill.parent.version, skill.head.version
    if parent is None or head is None:
        return
    if paths := sorted(skill.changed_paths - skill.changed_instruction_paths - {head.manifest_file.path}):
        yield Note(f"Not tested in {skill.label}, as auxiliary or excluded files: {format_list(paths)}.")


def _check_loadability(skill: SkillChange) -> Iterator[Finding]:
    """Hold a changed skill that cannot be replayed, unless the static checks block its newly unreadable SKILL.md."""
    error = skill.head.load_error
    if error is None or not skill.is_changed:
        return
    is_manifest_error = error.path.endswith(MANIFEST_FILENAME) and not isinstance(error, SkillTooLargeError)
    if skill.parent.load_error or skill.parent.fatal_violations or not is_manifest_error:
        message = f"{skill.label} cannot be replayed: {error}."
        yield build_hold(f"{skill.label}:load", Reason.UNREADABLE, message, skill.head.digest, error.location)


def _check_skipped_files(skill: SkillChange) -> Iterator[Finding | Note]:
    parent, head = skill.parent.version, skill.head.version
    if head is None:
        return
    skipped_in_parent = set()
    if parent:
        skipped_in_parent = {(parent.translate_path(file.path, head), file.blob_id) for file in parent.skipped_files}
    instruction_paths = skill.select_instruction_paths([file.path for file in head.skipped_files])
    for file in head.skipped_files:
        if file.path not in instruction_paths:
            continue
        if (file.path, file.blob_id) not in skipped_in_parent:
            message = f"{file.message}, so no replay saw this change."
            yield build_hold(f"{skill.label}:{file.path}", Reason.UNREADABLE, message, file, Location(file.path))
        elif skill.needs_replay:
            yield Note(f"{file.message}, so both sides ran without it.")
