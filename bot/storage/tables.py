"""The current schema. Every change needs a revision in `bot/storage/migrations/versions`.

`repository` is GitHub's repository ID and scopes every stored result. `created` is in seconds since the epoch.
"""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, MetaData, Table, Text

metadata = MetaData()

replays = Table(
    "replays",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("pair", Text, primary_key=True),  # the pair key
    Column("side", Text, primary_key=True),
    Column("number", Integer, primary_key=True),  # the replay index
    Column("lineage", Text),  # the digest of the replay's task and skills: the key for golden replays
    Column("policy", Text, nullable=False),
    Column("transcript", Text, nullable=False),
    Column("grades", Text),  # null until the transcript is graded
    Column("created", Double, nullable=False),
    Index("replays_by_lineage", "repository", "lineage"),
)

pairs = Table(
    "pairs",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("pair", Text, primary_key=True),
    Column("held", Boolean, nullable=False),  # whether the latest review held the pair
    Column("created", Double, nullable=False),
)

# One row for each rerun that was requested while the pair was held.
pair_extensions = Table(
    "extensions",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("pair", Text, primary_key=True),
    Column("request", Text, primary_key=True),
    Column("created", Double, nullable=False),
)

# Tasks that were held or blocked at some time in a pull request.
flagged_tasks = Table(
    "suspects",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("thread", Text, primary_key=True),  # the pull request ID
    Column("task", Text, primary_key=True),
    Column("code", Text, primary_key=True),  # the content digest of the skills at that time
    Column("created", Double, nullable=False),
)

# Drafted tasks, simulated responses, live reads, grades and certificates.
cache_entries = Table(
    "memos",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Column("created", Double, nullable=False),
)

# The spent and reserved usage of one review, or of one installation on one day. An uninstall does not delete it,
# because reinstalling would then reset the daily budget.
usage_accounts = Table(
    "ledgers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("replays", BigInteger, nullable=False, default=0),
    Column("tokens", BigInteger, nullable=False, default=0),
    Column("usd", Double, nullable=False, default=0),
    Column("cached_tokens", BigInteger, nullable=False, default=0),
    Column("unpriced_tokens", BigInteger, nullable=False, default=0),
    Column("judge_calls", BigInteger, nullable=False, default=0),
    Column("created", Double, nullable=False),
)

# The remaining tables are the App's. They are the only state that workers share about attempts, approvals and liveness.

repositories = Table(
    "repositories",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("installation", BigInteger, nullable=False),
    Column("full_name", Text, nullable=False),
    Column("clone_url", Text, nullable=False),
    Column("created", Double, nullable=False),
)

# `bot.storage.attempts` documents the columns.
attempts = Table(
    "attempts",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("number", Integer, nullable=False),
    Column("merge_group", Text, nullable=False),
    Column("head", Text, nullable=False),
    Column("base_ref", Text, nullable=False),
    Column("base_sha", Text),
    Column("check_name", Text, nullable=False),
    Column("sponsor", Text),
    Column("again", Boolean, nullable=False),
    Column("draft", Boolean, nullable=False),
    Column("page", Text, nullable=False, unique=True),
    Column("retired_by", Text),
    Column("starts", Integer, nullable=False),
    Column("stage", Text, nullable=False),
    Column("code", Text),
    Column("report", Text),
    Column("ablating", Text),
    Column("created", Double, nullable=False),
    Column("pull_request", Text),
    Column("source_attempt", Text),
    Column("budget", Text),
    Column("retry_count", Integer, nullable=False, server_default="0"),
    Index("attempts_by_number", "repository", "number"),
    Index("attempts_by_head", "repository", "head"),
)
Index(
    "one_current_attempt",
    attempts.c.repository,
    attempts.c.number,
    attempts.c.merge_group,
    unique=True,
    sqlite_where=attempts.c.retired_by.is_(None),
    postgresql_where=attempts.c.retired_by.is_(None),
)

# The newest check run of each name on each commit.
check_runs = Table(
    "runs",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("head", Text, primary_key=True),
    Column("check_name", Text, primary_key=True),
    Column("external_id", Text, nullable=False),
    Column("github_id", BigInteger),
    Column("conclusion", Text),  # the last one sent, even if the request failed
    Column("content", Text),  # the digest of the published content; null while a write is unconfirmed
    Column("created", Double, nullable=False),
)

approvals = Table(
    "approvals",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("overrides", Boolean, primary_key=True),  # in the key, because an approved hold can become a block
    Column("login", Text, nullable=False),
    Column("reason", Text),
    Column("created", Double, nullable=False),
    Column("scope", Text),  # the approved row's ID and terms, as JSON; null if release 2a9e3ac stored the approval
    Column("revoked_by", Text),  # a job ID
    Column("revoker", Text),  # a login
)

# The pull requests whose later pushes may call a model, although their author lacks write access.
trust_grants = Table(
    "trust_grants",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("login", Text, nullable=False),
    Column("budget", Text, nullable=False),  # the ID of the review budget that those pushes share
    Column("revoked_by", Text),  # a job ID
    Column("created", Double, nullable=False),
)

# The comments that the App has published on a pull request.
comments = Table(
    "comments",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("content", Text, nullable=False),  # the digest of the body; empty while a write is unconfirmed
    Column("created", Double, nullable=False),
)

# `bot.storage.summaries` writes the next five tables. They outlive the reports, except for the text in them.
# Their `created` is that of the attempt.

review_summaries = Table(
    "review_summaries",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("attempt", Text, primary_key=True),
    Column("number", Integer, nullable=False),
    Column("title", Text, nullable=False),
    Column("headline", Text, nullable=False),
    Column("verdict", Text, nullable=False),  # without approvals
    Column("month", Text, nullable=False),
    Column("budget", Text, nullable=False),  # the next four columns are the running totals of this review budget
    Column("replays", BigInteger, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("unpriced_tokens", BigInteger, nullable=False),
    Column("usd", Double, nullable=False),
    Column("created", Double, nullable=False),
    Column("outcome", Text),  # of the worst row, without approvals; null for a pass
    Index("review_summaries_by_time", "repository", "created"),
)

skill_summaries = Table(
    "skill_summaries",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("skill", Text, primary_key=True),
    Column("attempt", Text, primary_key=True),
    Column("pass_rate", Double),
    Column("tokens", BigInteger),
    Column("created", Double, nullable=False),
)

# Keyed by pair, so that a review which reuses stored replays does not count them again.
task_summaries = Table(
    "task_summaries",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("pair", Text, primary_key=True),
    Column("task", Text, nullable=False),
    Column("flaky", Boolean, nullable=False),
    Column("failing", Boolean, nullable=False),
    Column("passed", Boolean, nullable=False),  # in some replay
    Column("created", Double, nullable=False),
    Index("task_summaries_by_time", "repository", "created"),
)

hold_summaries = Table(
    "hold_summaries",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("attempt", Text, nullable=False),  # the latest one with this hold
    Column("row_id", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("created", Double, nullable=False),
)

untested_changes = Table(
    "untested_changes",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("attempt", Text, primary_key=True),
    Column("change_index", Integer, primary_key=True),
    Column("location", Text, nullable=False),
    Column("summary", Text, nullable=False),
    Column("remark", Text, nullable=False),
    Column("created", Double, nullable=False),
    Index("untested_changes_by_time", "repository", "created"),
)

# The state of `/setup`, and the row that the health check writes.
shared_values = Table(
    "shared_values",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Column("created", Double, nullable=False),
)

pushers = Table(
    "pushers",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("login", Text, primary_key=True),
    Column("created", Double, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("worker", Text, primary_key=True),
    Column("beat", BigInteger),  # a random value that changes with each heartbeat; null after a clean shutdown
    Column("created", Double, nullable=False),
)

# Release 2a9e3ac predates Alembic. It reads this table, and rejects a database whose version is above 1.
schema_version = Table("schema_version", metadata, Column("version", Integer, nullable=False))
