"""`referee certify`: check that judges and script graders are deterministic."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from bot.domain.certificates import Certificate, CertificationStatus
from bot.domain.plan import Pair
from bot.domain.tasks import Assertion, AssertionType
from bot.gate.calibration import replay_pairs
from bot.planning.local_inventory import Inventory, remove_skill
from bot.report.conclusion import ExitStatus
from bot.report.json import encode_certificate
from handlers.cli.local_service import create_local_request, open_review_service
from handlers.cli.output import display_progress, print_json, print_line
from handlers.cli.skill_selection import select_skills

# Each task runs this often with its skill, to obtain a pass, and this often without it, to obtain a failure.
RUN_COUNT = 2


def run_command(path: Path, output_format: str, skill_names: Sequence[str]) -> ExitStatus:
    results = asyncio.run(_certify_graders(select_skills(path, skill_names)))
    if output_format == "json":
        certificates = [{**encode_certificate(certificate), "pair": pair_id} for pair_id, certificate in results]
        print_json({"certificates": certificates})
    elif results:
        for pair_id, certificate in results:
            print_line(_format_certificate(pair_id, certificate))
    else:
        print_line("Nothing to certify: no task has a prose or a script assertion.")

    statuses = {certificate.status for _, certificate in results}
    if CertificationStatus.NONDETERMINISTIC in statuses:
        return ExitStatus.BLOCK
    if CertificationStatus.UNCERTIFIED in statuses:
        return ExitStatus.WARN
    return ExitStatus.PASS


async def _certify_graders(inventory: Inventory) -> list[tuple[str, Certificate]]:
    """Return a pair ID and a certificate for each prose or script assertion in `inventory`."""
    async with open_review_service() as service:
        sampler = await service.create_sampler(create_local_request(inventory.root), inventory.settings)
        pairs: list[Pair] = []
        for skill in inventory.skills:
            pairs.extend(pair for pair in skill.build_pairs(sampler.policy) if _list_certifiable_assertions(pair))
        pairs_without_skill = [remove_skill(pair) for pair in pairs]

        with display_progress() as report_progress:
            with_skill = await replay_pairs(pairs, sampler.sample_replay, RUN_COUNT, report_progress)
            without_skill = await replay_pairs(pairs_without_skill, sampler.sample_replay, RUN_COUNT, report_progress)

            async def certify_assertion(pair: Pair, assertion: Assertion) -> tuple[str, Certificate]:
                replays = [*with_skill[pair.id], *without_skill[pair.id]]
                return pair.id, await sampler.certify_assertion(pair, assertion, replays)

            report_progress("Certifying graders")
            certifications = []
            for pair in pairs:
                for assertion in _list_certifiable_assertions(pair):
                    certifications.append(certify_assertion(pair, assertion))
            return await asyncio.gather(*certifications)


def _list_certifiable_assertions(pair: Pair) -> list[Assertion]:
    certifiable_types = (AssertionType.PROSE, AssertionType.SCRIPT)
    return [assertion for assertion in pair.task.assertions if assertion.type in certifiable_types]


def _format_certificate(pair_id: str, certificate: Certificate) -> str:
    details = f"{certificate.grader}, {certificate.flip_count} flips in {certificate.grading_count}"
    if certificate.skip_reason:
        details += f"; {certificate.skip_reason}"
    elif certificate.is_single_replay:
        details += "; only one result was seen"
    return f"{certificate.status} {pair_id}: {certificate.label} ({details})"
