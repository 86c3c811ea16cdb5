"""Certifies the graders that a block would rest on."""

import asyncio

from bot.domain.certificates import Certificate
from bot.domain.plan import Plan, ProgressCallback
from bot.gate.decision import find_uncertified_graders
from bot.gate.pair_samples import SamplesByPair
lazy from bot.review.sampler import Sampler


async def certify_graders(
    plan: Plan, samples: SamplesByPair, sampler: Sampler, report_progress: ProgressCallback
) -> list[Certificate]:
    certificates: list[Certificate] = []
    while graders := find_uncertified_graders(plan, samples, certificates):
        report_progress("Certifying graders")
        certifications = []
        for pair, assertion in graders:
            replays = samples[pair.id].select_replays_to_regrade(assertion.id)
            certifications.append(sampler.certify_assertion(pair, assertion, replays))
        certificates += await asyncio.gather(*certifications)
    return certificates
