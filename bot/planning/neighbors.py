"""The skills that compete for a skill's prompts: those that it names, and the nearest by TF-IDF cosine similarity."""

import math
import posixpath
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from bot.domain.errors import UnreadableError
from bot.planning.similarity import extract_stems
from bot.planning.skill_mentions import mentions_skill
from bot.skills.index import SkillIndex
from bot.skills.manifest import get_manifest_path
from bot.skills.version import SkillVersion, load_manifest_only

MAX_NEIGHBORS = 5
MAX_NAMED_SKILLS = 5


class SimilarityIndex:
    def __init__(self, index: SkillIndex) -> None:
        self._name_by_directory = index.name_by_directory
        self._stems_by_directory = _load_listing_stems(index)
        skill_count = len(self._stems_by_directory)
        document_frequencies = Counter(stem for stems in self._stems_by_directory.values() for stem in stems)
        self._squared_idf_by_stem: Mapping[str, float] = {
            stem: math.log(1 + skill_count / frequency) ** 2 for stem, frequency in document_frequencies.items()
        }
        self._norm_by_directory = {
            directory: math.sqrt(self._sum_weights(stems)) or 1 for directory, stems in self._stems_by_directory.items()
        }

    def find_nearest(self, versions: Sequence[SkillVersion], candidate_directories: Iterable[str]) -> Sequence[str]:
        """Return up to MAX_NEIGHBORS of `candidate_directories`, the most similar to `versions` first.

        An agent lists one skill per name, so a candidate whose name is already in use is skipped.
        """
        query_stems = {stem for version in versions for stem in extract_stems(version.manifest.listing or "")}
        scores = {}
        for directory in candidate_directories:
            if directory in self._stems_by_directory:
                dot_product = self._sum_weights(self._stems_by_directory[directory] & query_stems)
                scores[directory] = dot_product / self._norm_by_directory[directory]

        used_names = {version.manifest.name for version in versions}
        nearest_directories = []
        for directory in sorted(scores, key=lambda directory: (-scores[directory], directory)):
            name = self._name_by_directory[directory]
            if name not in used_names:
                used_names.add(name)
                nearest_directories.append(directory)
        return nearest_directories[:MAX_NEIGHBORS]

    def _sum_weights(self, stems: set[str]) -> float:
        # fsum is exact, so the iteration order of `stems` cannot break a tie.
        return math.fsum(self._squared_idf_by_stem[stem] for stem in stems)


def find_named_skills(versions: Sequence[SkillVersion], name_by_directory: Mapping[str, str]) -> Sequence[str]:
    """Return up to MAX_NAMED_SKILLS directories of the skills that `versions` name, those in a description first.

    Among skills of one name, the directory with the longest prefix in common with the skill's own is returned.
    """
    own_directory = versions[-1].directory
    directories = sorted(name_by_directory, key=lambda each: (-len(posixpath.commonpath([each, own_directory])), each))
    used_names = {version.manifest.name for version in versions}
    descriptions = "\n".join(version.manifest.description for version in versions)
    named_directories = []
    for text in (descriptions, versions[-1].manifest.body):
        for directory in directories:
            name = name_by_directory[directory]
            if name not in used_names and mentions_skill(text, name):
                used_names.add(name)
                named_directories.append(directory)
    return named_directories[:MAX_NAMED_SKILLS]


def _load_listing_stems(index: SkillIndex) -> dict[str, set[str]]:
    index.tree.prefetch_files(map(get_manifest_path, index.name_by_directory))
    stems_by_directory = {}
    for directory in index.name_by_directory:
        with suppress(UnreadableError):  # agents do not list an unreadable skill either
            if listing := load_manifest_only(index, directory).manifest.listing:
                stems_by_directory[directory] = extract_stems(listing)
    return stems_by_directory
