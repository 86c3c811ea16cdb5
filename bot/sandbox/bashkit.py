"""The portable sandbox. bashkit is native code, so it runs in a subprocess that has none of the App's secrets."""

import asyncio
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from bot.domain.files import File
from bot.sandbox.guest_session import GUEST_PACKAGE_DIRECTORY, GuestSandbox, build_bootstrap_code, spawn_guest
from bot.sandbox.missing_dependencies import detect_bashkit_script_error


@dataclass(frozen=True, kw_only=True)
class BashkitSandbox(GuestSandbox):
    grace_period_seconds: float = 1  # covers the start-up of Python
    name = "bashkit"

    async def start_guest(self) -> asyncio.subprocess.Process:
        bootstrap_code = build_bootstrap_code(GUEST_PACKAGE_DIRECTORY.parent, "bashkit_runner")
        return await spawn_guest([sys.executable, "-I", "-c", bootstrap_code])

    def describe_missing_dependency(self, output: str, files: Sequence[File]) -> str:
        return super().describe_missing_dependency(output, files) or detect_bashkit_script_error(output, files)
