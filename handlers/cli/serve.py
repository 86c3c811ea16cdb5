"""`referee serve`: run the GitHub App."""

from bot.config import load_config
from bot.report.conclusion import ExitStatus
from handlers.server import run_server


def run_command(host: str, port: int) -> ExitStatus:
    run_server(load_config(), host, port)
    return ExitStatus.PASS
