"""`referee doctor`: check each dependency. A check returns a description, or raises RefereeError or OSError."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import aclosing, closing
from pathlib import Path

from bot.config import Config, load_config
from bot.domain.errors import RefereeError
from bot.domain.settings import Settings
from bot.git.command import Git
from bot.github.credentials import CredentialStore
from bot.github.registration import find_registration_errors
from bot.llm.pricing import price_tokens
from bot.llm.registry import ModelRegistry
from bot.replay.runner import build_policy
from bot.report.conclusion import ExitStatus
from bot.sandbox import select_sandbox
from bot.sandbox.bubblewrap import BubblewrapSandbox
from bot.sandbox.mounts import Mounts
from bot.storage.database import DATABASE_ERRORS, Database, get_driver_error
from handlers.cli.output import print_line

MIN_GIT_VERSION = (2, 31)  # The first that reads configuration, and therefore the token, from environment variables.


def run_command() -> ExitStatus:
    return asyncio.run(_run_checks(load_config()))


async def _run_checks(config: Config) -> ExitStatus:
    check_by_component: dict[str, Callable[[Config], Awaitable[str]]] = {
        "git": _check_git,
        "database": _check_database,
        "sandbox": _check_sandbox,
        "model": _check_model,
        "App": _check_app_registration,
    }
    exit_status = ExitStatus.PASS
    for component, check_component in check_by_component.items():
        try:
            print_line(f"[ok] {component}: {await check_component(config)}")
        except (RefereeError, OSError) as error:
            print_line(f"[FAILED] {component}: {error}")
            exit_status = ExitStatus.COULD_NOT_RUN
    return exit_status


async def _check_git(_config: Config) -> str:
    version = Git(Path()).read_output("version").removeprefix("git version ")
    major_minor = tuple(int(number) for number in re.findall(r"\d+", version)[:2])
    if major_minor < MIN_GIT_VERSION:
        min_version = ".".join(map(str, MIN_GIT_VERSION))
        raise RefereeError(f"{version} is too old. Install {min_version} or later.")
    return version


async def _check_database(config: Config) -> str:
    with closing(Database(config)) as database:
        try:
            await database.check_connection()
        except DATABASE_ERRORS as error:
            raise RefereeError(f"{database.describe()} cannot be written: {get_driver_error(error)}") from None
        return database.describe()


async def _check_sandbox(config: Config) -> str:
    sandbox = await select_sandbox(config)
    if isinstance(sandbox, BubblewrapSandbox) or config.sandbox == "bashkit":
        return sandbox.name
    reason = await BubblewrapSandbox(mounts=Mounts.from_config(config)).get_unavailable_reason()
    return f"{sandbox.name}, which runs no Python script. bubblewrap cannot run here: {reason}"


async def _check_model(config: Config) -> str:
    if config.is_static_only:
        return "none, so only static checks run"
    async with aclosing(ModelRegistry(config)) as models:
        await models.ping_models()
        policy = build_policy(config, Settings(), await select_sandbox(config))
    description = f"{', '.join(models.endpoints)} responded; the harness is {policy.harness}"
    unpriced_models = [
        name for name, endpoint in models.endpoints.items() if price_tokens(endpoint, 1, 1).unpriced_tokens
    ]
    if unpriced_models:
        description += (
            f". No list price is known for {', '.join(unpriced_models)}: unless the server reports costs, "
            "dollar budgets need REFEREE_MODEL_PRICE, REFEREE_JUDGE_MODEL_PRICE or REFEREE_STRONG_JUDGE_MODEL_PRICE"
        )
    return description


async def _check_app_registration(config: Config) -> str:
    credential_store = CredentialStore(config)
    if credential_store.credentials is None:
        return "none is registered, which only `referee serve` needs"
    errors = await find_registration_errors(config)
    if errors:
        raise RefereeError(" ".join(errors))
    description = "its events and permissions match app.yml"
    if credential_store.oauth_credentials is None:
        description += (
            ". Sign-in is off, so a browser cannot open a private repository's pages: "
            "set REFEREE_CLIENT_ID and REFEREE_CLIENT_SECRET"
        )
    return description
