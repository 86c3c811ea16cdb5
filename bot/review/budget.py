"""Per-review and per-day budgets. Usage is first reserved in the database, so the limits apply across workers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from bot.domain.errors import RefereeError
from bot.domain.usage import Budget, Usage
from bot.storage.database import Database
from bot.storage.usage_accounts import add_account_usage, load_account_usage
from bot.text.phrases import format_count

# Ablation has a fixed fraction of the daily budget. If it shared an account with verdicts, its usage could change the
# verdict of a later review.
ABLATION_FRACTION = 0.1
RESERVE_FRACTION = 0.05  # The fraction of the token and USD limits that only certification and intent may use.


class BudgetExceededError(RefereeError):
    """The requested or recorded usage exceeds a budget."""

    def __init__(self, message: str, is_daily: bool = False) -> None:
        super().__init__(message)
        self.is_daily = is_daily


@dataclass(frozen=True)
class UsageAccount:
    name: str  # its key in the database
    budget: Budget
    title: str  # its name in messages
    is_daily: bool = False

    def describe_exceeded_limit(self, total: Usage, withheld_fraction: float) -> str | None:
        """Describe the first limit that `total` exceeds, if any.

        The token and USD limits are first lowered by `withheld_fraction`.
        """
        if total.replays > self.budget.replays:
            return f"{self.title} of {format_count(self.budget.replays, 'replay')}"
        if total.tokens > self.budget.tokens * (1 - withheld_fraction):
            return f"{self.title} of {self.budget.tokens:,} tokens"
        if total.usd > self.budget.usd * (1 - withheld_fraction):
            return f"{self.title} of ${self.budget.usd:,.2f}"
        return None

    def validate_total(self, total: Usage, withheld_fraction: float, pending: Usage) -> None:
        """Raise BudgetExceededError if `total`, of which `pending` is not yet spent, exceeds a limit."""
        limit = self.describe_exceeded_limit(total, withheld_fraction)
        if limit is None:
            return
        message = f"Reached {limit}."
        if self.is_daily:
            replays = format_count(total.replays - pending.replays, "replay")
            dollars = f" (${total.usd - pending.usd:,.2f})" if total.usd else ""
            message += f" {replays} and {total.tokens - pending.tokens:,} tokens{dollars} are spent or reserved."
            message += " It resets at 00:00 UTC."
        raise BudgetExceededError(message, self.is_daily)


def create_review_account(request_id: str, budget: Budget) -> UsageAccount:
    return UsageAccount(f"review/{request_id}", budget, "the review's budget")


def create_daily_account(account_id: str, budget: Budget, *, ablation: bool) -> UsageAccount:
    """Return the account for the current UTC day, with the part of `budget` for ablation or the part for verdicts."""
    name = f"day/{account_id}/{datetime.now(UTC):%F}"
    ablation_budget = Budget(
        int(budget.replays * ABLATION_FRACTION), int(budget.tokens * ABLATION_FRACTION), budget.usd * ABLATION_FRACTION
    )
    if ablation:
        return UsageAccount(f"{name}/ablation", ablation_budget, "today's ablation budget", is_daily=True)
    verdict_budget = Budget(
        budget.replays - ablation_budget.replays,
        budget.tokens - ablation_budget.tokens,
        budget.usd - ablation_budget.usd,
    )
    return UsageAccount(name, verdict_budget, "today's budget for verdicts", is_daily=True)


class BudgetTracker:
    """Tracks the usage of one review. After a crash, open reservations stay charged, because their calls were made."""

    def __init__(self, database: Database, review_account: UsageAccount, daily_account: UsageAccount) -> None:
        self.has_rejected_reservation = False
        self._database = database
        self._review_account = review_account
        self._account_by_name = {account.name: account for account in (review_account, daily_account)}
        self._pending_usage = Usage()  # recorded, but not yet added to the accounts
        self._charged_usage = Usage()
        self._initial_totals: dict[UsageAccount, Usage] = {}  # read before the first reservation
        self._reservation_count = 0
        self._admission_lock = asyncio.Lock()
        self._no_open_reservations = asyncio.Event()
        self._no_open_reservations.set()

    def record_usage(self, usage: Usage) -> None:
        """Record `usage`, and raise BudgetExceededError if a token or USD limit is now exceeded.

        A reservation does not enforce these limits by itself: a replay can cost far more than its estimate.
        """
        self._pending_usage += usage
        if not usage.tokens:
            return
        for account, initial_total in self._initial_totals.items():
            total = initial_total + self._charged_usage + self._pending_usage
            account.validate_total(replace(total, replays=min(total.replays, account.budget.replays)), 0, Usage())

    def get_mean_replay_usage(self) -> Usage | None:
        """Return the mean usage of this review's replays so far, which is more accurate than a prior estimate."""
        charged = self._charged_usage
        if not charged.replays:
            return None
        return Usage(1, charged.tokens // charged.replays, charged.usd / charged.replays)

    @asynccontextmanager
    async def reserve_usage(self, estimate: Usage, *, may_use_reserve: bool = False) -> AsyncIterator[None]:
        """Reserve `estimate` for the duration of the block, then charge the recorded usage instead.

        Raises BudgetExceededError if `estimate` does not fit an account's budget.
        """
        reserved_usage = Usage(estimate.replays, estimate.tokens, estimate.usd)
        await self._open_reservation(reserved_usage, 0 if may_use_reserve else RESERVE_FRACTION)
        try:
            yield
        finally:
            await self._close_reservation(reserved_usage)

    async def find_exceeded_limit(self, estimate: Usage) -> str | None:
        """Describe the first limit that spending `estimate` would exceed, if any."""
        for account in self._account_by_name.values():
            total = await load_account_usage(self._database, account.name) + estimate
            if limit := account.describe_exceeded_limit(total, RESERVE_FRACTION):
                return limit
        return None

    async def load_usage(self) -> Usage:
        usage = await load_account_usage(self._database, self._review_account.name)
        return replace(usage, usd=max(0.0, round(usage.usd, 6)))

    async def _open_reservation(self, reserved_usage: Usage, withheld_fraction: float) -> None:
        def validate_total(account_name: str, total: Usage) -> None:
            try:
                self._account_by_name[account_name].validate_total(total, withheld_fraction, reserved_usage)
            except BudgetExceededError:
                self.has_rejected_reservation = True
                raise

        account_names = list(self._account_by_name)
        async with self._admission_lock:
            if not self._initial_totals:
                self._initial_totals = {
                    account: await load_account_usage(self._database, account.name)
                    for account in self._account_by_name.values()
                }
            try:
                await add_account_usage(self._database, account_names, reserved_usage, validate_total)
            except BudgetExceededError:
                # The open reservations may be overestimates. Retry when their actual usage has replaced them.
                await self._no_open_reservations.wait()
                await add_account_usage(self._database, account_names, reserved_usage, validate_total)
            self._reservation_count += 1
            self._no_open_reservations.clear()

    async def _close_reservation(self, reserved_usage: Usage) -> None:
        correction = self._pending_usage + Usage(-reserved_usage.replays, -reserved_usage.tokens, -reserved_usage.usd)
        self._charged_usage += self._pending_usage
        self._pending_usage = Usage()
        try:
            await asyncio.shield(add_account_usage(self._database, list(self._account_by_name), correction))
        finally:
            self._reservation_count -= 1
            if not self._reservation_count:
                self._no_open_reservations.set()
