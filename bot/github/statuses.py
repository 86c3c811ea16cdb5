"""Commit statuses. If a check and a status have one name, a rule that requires the name requires both."""

from bot.domain.check_runs import Conclusion
from bot.github.repository import RepositoryClient


async def write_commit_status(
    client: RepositoryClient, sha: str, name: str, conclusion: str | None, target_url: str | None
) -> None:
    """Publish the status that corresponds to a check run's `conclusion`, which is None while the run is in progress."""
    if conclusion is None:
        state = "pending"
    else:
        state = "success" if conclusion in (Conclusion.SUCCESS, Conclusion.NEUTRAL) else "failure"
    body = {"state": state, "context": name, "description": "Mirrors the check of the same name"}
    await client.send_request("POST", f"/statuses/{sha}", json=body | {"target_url": target_url})
