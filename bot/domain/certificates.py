"""Whether a grader gives one transcript the same grade each time."""

from dataclasses import dataclass
from enum import StrEnum


class CertificationStatus(StrEnum):
    CERTIFIED = "certified"
    UNCERTIFIED = "grader_uncertified"  # could not be checked
    NONDETERMINISTIC = "grader_nondeterministic"  # checked, and it flips


REPLICATE_COUNT = 6
JUDGE_FLIP_THRESHOLD = 4  # of 12; a script fails at its first


@dataclass(frozen=True)
class Regrading:
    """One stored replay, graded repeatedly."""

    replay_id: str
    original: bool
    replicates: tuple[bool | None, ...]  # None: the assertion was missing from that grading


@dataclass(frozen=True)
class Certificate:
    """Applies to one task, assertion and grader. Only the replicates are stored; the rest is derived."""

    task_digest: str
    assertion_id: str
    label: str
    grader: str  # a judge's model, or "script"
    policy_digest: str  # of the inert policy that regraded
    regradings: tuple[Regrading, ...]
    is_single_replay: bool = False  # only one of pass and fail occurred, so only one replay was regraded
    skip_reason: str = ""  # why it could not be checked in full

    @property
    def grading_count(self) -> int:
        return sum(len(regrading.replicates) for regrading in self.regradings)

    @property
    def flip_count(self) -> int:
        return sum(grade is not regrading.original for regrading in self.regradings for grade in regrading.replicates)

    @property
    def status(self) -> CertificationStatus:
        if self.flip_count >= (1 if self.grader == "script" else JUDGE_FLIP_THRESHOLD):
            return CertificationStatus.NONDETERMINISTIC
        is_complete = self.regradings and all(
            len(regrading.replicates) >= REPLICATE_COUNT for regrading in self.regradings
        )
        return CertificationStatus.CERTIFIED if is_complete else CertificationStatus.UNCERTIFIED
