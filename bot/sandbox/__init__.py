"""Sandboxes for the commands of agents, skills and script graders. There is no unsandboxed mode."""

import logging

from bot.config import Config
from bot.domain.errors import RefereeError
from bot.sandbox.bashkit import BashkitSandbox
from bot.sandbox.bubblewrap import BubblewrapSandbox
from bot.sandbox.mounts import Mounts
from bot.sandbox.protocol import CommandResult, ExternalCommandHandler, Sandbox

__all__ = ["CommandResult", "ExternalCommandHandler", "Sandbox", "select_sandbox"]

logger = logging.getLogger(__name__)


async def select_sandbox(config: Config) -> Sandbox:
    """Return the sandbox that `config.sandbox` names. By default, use bubblewrap if it works here, or else bashkit.

    Raises RefereeError if `config` requires bubblewrap and it is unavailable.
    """
    if config.sandbox == "bashkit":
        return BashkitSandbox()
    bubblewrap = BubblewrapSandbox(mounts=Mounts.from_config(config))
    reason = await bubblewrap.get_unavailable_reason()
    if not reason:
        return bubblewrap
    if config.sandbox == "bubblewrap" or config.harness != "builtin":
        setting = "REFEREE_SANDBOX=bubblewrap" if config.harness == "builtin" else f"REFEREE_HARNESS={config.harness}"
        raise RefereeError(f"{setting} needs bubblewrap, which cannot run here: {reason}. See docs/sandbox.md.")
    level = logging.WARNING if config.sandbox_python else logging.INFO
    logger.log(level, "Using bashkit, which runs no Python, because bubblewrap cannot run here: %s", reason)
    return BashkitSandbox()
