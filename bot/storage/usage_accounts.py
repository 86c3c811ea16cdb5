"""The running usage totals that budgets are checked against."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select, update

from bot.domain.usage import Usage
from bot.storage.database import Database
from bot.storage.statements import insert_missing_rows
from bot.storage.tables import usage_accounts

_COLUMN_BY_FIELD_NAME = frozendict(
    replays=usage_accounts.c.replays,
    tokens=usage_accounts.c.tokens,
    usd=usage_accounts.c.usd,
    cached_tokens=usage_accounts.c.cached_tokens,
    unpriced_tokens=usage_accounts.c.unpriced_tokens,
    judge_calls=usage_accounts.c.judge_calls,
)
_ADD_USAGE = (
    update(usage_accounts)
    .where(usage_accounts.c.name == bindparam("account_name"))
    .values({column: column + bindparam(f"added_{name}") for name, column in _COLUMN_BY_FIELD_NAME.items()})
    .returning(*_COLUMN_BY_FIELD_NAME.values())
)


async def load_account_usage(database: Database, account_name: str) -> Usage:
    query = select(usage_accounts).filter_by(name=account_name)
    row = await database.run_transaction(lambda connection: connection.execute(query).first())
    return _parse_usage_row(row) if row else Usage()


async def add_account_usage(
    database: Database,
    account_names: Sequence[str],
    usage: Usage,
    validate_total: Callable[[str, Usage], None] | None = None,
) -> None:
    """Add `usage` to each account, in one transaction.

    `validate_total` is called with each account's name and new total, while the update holds the row's lock. If it
    raises, the transaction is rolled back.
    """
    increments = {f"added_{field_name}": getattr(usage, field_name) for field_name in _COLUMN_BY_FIELD_NAME}

    def update_accounts(connection: Connection) -> None:
        insert_missing_rows(connection, usage_accounts, [{"name": name} for name in account_names])
        for name in account_names:
            row = connection.execute(_ADD_USAGE, {"account_name": name, **increments}).one()
            if validate_total:
                validate_total(name, _parse_usage_row(row))

    await database.run_transaction(update_accounts)


def _parse_usage_row(row: Row[*tuple[Any, ...]]) -> Usage:
    return Usage(**{field_name: row._mapping[column] for field_name, column in _COLUMN_BY_FIELD_NAME.items()})
