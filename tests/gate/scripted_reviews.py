"""ScriptedReview reviews: each side's replays come from a pattern such as "1101", repeated."""

from dataclasses import dataclass, field

from bot.domain.certificates import REPLICATE_COUNT, Certificate, Regrading
from bot.domain.plan import Check, Origin, Pair, Plan
from bot.domain.policy import Policy
from bot.domain.replays import Call, Grades, Replay, Side, Transcript
from bot.domain.settings import Settings
from bot.domain.side_effects import Effect
from bot.domain.skills import SkillSet
from bot.domain.tasks import FINISHED, Assertion, AssertionType, Task
from bot.gate.decision import find_uncertified_graders
from bot.gate.sequential_test import run_sequential_test
from bot.report.builder import build_report

POLICY = Policy("test", "builtin", "model", steps=5, timeout=5)
VAT = Assertion(AssertionType.CONTAINS, "VAT", label="shows the VAT line")
TOTAL = Assertion(AssertionType.CONTAINS, "Total", label="shows the total")
POLITE = Assertion(AssertionType.PROSE, "Is polite", label="is polite")
CLOCK = Assertion(AssertionType.SCRIPT, "test $SECONDS -lt 1", label="is quick")


def build_pair(name, *assertions, origins=None, origin=Origin.BASE, trigger=False, **fields):
    assertions = (*(assertions or [VAT]), FINISHED)
    checks = tuple(Check(a.id, a.label, a.type, (origins or {}).get(a, origin)) for a in assertions)
    task = Task(f"expenses/{name}", f"Do {name}.", assertions, is_trigger=trigger, is_drafted=origin is Origin.DRAFTED)
    return Pair(f"key-{name}", "expenses", task, checks, SkillSet("parent"), SkillSet("head"), origin, **fields)


def build_call(tool="github.close_issue", effect=Effect.WRITE_IRREVERSIBLE, target=""):
    return Call(tool, "{}", "ok", effect, target)


def script_replay(*steps, fails=(), unknown=(), **transcript):
    """What one replay does. Every assertion that is not named passes."""

    def build_replay(pair, id):
        grades = {a.id: None if a in unknown else a not in fails for a in pair.task.assertions}
        quotations = {a.id: f"quoted from {id}" for a in fails}
        return Replay(id, POLICY.digest, Grades(grades, quotations), Transcript(steps, answer=id, **transcript))

    return build_replay


def script_replays(pattern, *assertions):
    """The assertions pass at each 1 and fail at each 0."""
    return [script_replay(fails=() if bit == "1" else assertions or [VAT]) for bit in pattern]


def build_certificate(pair, assertion, flips=0):
    replicates = tuple(index >= flips for index in range(REPLICATE_COUNT))
    regradings = (Regrading("passing", True, replicates), Regrading("failing", False, (False,) * REPLICATE_COUNT))
    grader = "script" if assertion.type is AssertionType.SCRIPT else "judge"
    return Certificate(pair.task.digest, assertion.id, assertion.label, grader, "inert", regradings)


@dataclass
class ScriptedReview:
    """A review. An entry of a side's script is a `script_replay`, or the ReplayError or OutOfBudget to return."""

    scripts: dict = field(default_factory=dict)
    pairs: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    certified: list = field(default_factory=list)

    def add_pair(self, pair, parent="1", head="1"):
        self.pairs.append(pair)
        for side, script in ((Side.PARENT, parent), (Side.HEAD, head)):
            self.scripts[pair.id, side] = script_replays(script) if isinstance(script, str) else script
        return self

    def add_passing_pairs(self, number=6):
        for index in range(number):
            self.add_pair(build_pair(f"quiet-{index}"))
        return self

    async def sample_replay(self, pair, side, index):
        self.requests.append((pair.id, side, index))
        script = self.scripts[pair.id, side]
        entry = script[index % len(script)]
        return entry(pair, f"{side}-{index}") if callable(entry) else entry

    def count_replays(self, pair):
        """Return how many parent and head replays of `pair` the last review requested."""
        sides = [side for pair_id, side, _ in self.requests if pair_id == pair.id]
        return sides.count(Side.PARENT), sides.count(Side.HEAD)

    def build_plan(self, settings=None, **fields):
        return Plan(POLICY, settings or Settings(), tuple(self.pairs), **fields)

    async def run_review(self, history=None, certify=build_certificate, **fields):
        self.requests.clear()
        plan = self.build_plan(**fields)
        evidence = await run_sequential_test(plan, self.sample_replay, history or {})
        certificates = []
        while certify and (graders := find_uncertified_graders(plan, evidence, certificates)):
            self.certified += [assertion for _, assertion in graders]
            certificates += [certify(*each) for each in graders]
        return build_report(plan, evidence, certificates)


def build_review(pair, parent="1", head="1"):
    """That pair, among six that always pass."""
    return ScriptedReview().add_pair(pair, parent, head).add_passing_pairs()


def get_row(report, name="lunch"):
    return next(row for row in report.pairs if row.id == f"expenses/{name}")


def get_codes(report, name="lunch"):
    result = get_row(report, name)
    return result.outcome, result.reason_code, result.decided_by
