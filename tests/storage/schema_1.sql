-- The schema of release 2a9e3ac. Never edit it: changes are revisions in bot/storage/migrations/versions.
CREATE TABLE approvals (
    repository TEXT NOT NULL,
    number INTEGER NOT NULL,
    subject TEXT NOT NULL,
    overrides BOOLEAN NOT NULL,
    login TEXT NOT NULL,
    reason TEXT,
    created DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (repository, number, subject, overrides)
);
CREATE TABLE attempts (
    repository TEXT NOT NULL,
    id TEXT NOT NULL,
    number INTEGER NOT NULL,
    merge_group TEXT NOT NULL,
    head TEXT NOT NULL,
    base_ref TEXT NOT NULL,
    base_sha TEXT,
    check_name TEXT NOT NULL,
    sponsor TEXT,
    again BOOLEAN NOT NULL,
    draft BOOLEAN NOT NULL,
    page TEXT NOT NULL,
    retired_by TEXT,
    starts INTEGER NOT NULL,
    stage TEXT NOT NULL,
    code TEXT,
    report TEXT,
    ablating TEXT,
    created DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (repository, id),
    UNIQUE (page)
);
CREATE INDEX attempts_by_head ON attempts (repository, head);
CREATE INDEX attempts_by_number ON attempts (repository, number);
CREATE UNIQUE INDEX one_current_attempt ON attempts (repository, number, merge_group) WHERE retired_by IS NULL;
CREATE TABLE extensions (
    repository TEXT NOT NULL,
    pair TEXT NOT NULL,
    request TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (repository, pair, request)
);
CREATE TABLE ledgers (
    name TEXT NOT NULL,
    replays BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    usd DOUBLE PRECISION NOT NULL,
    cached_tokens BIGINT NOT NULL,
    unpriced_tokens BIGINT NOT NULL,
    judge_calls BIGINT NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (name)
);
CREATE TABLE memos (
    repository TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (repository, key)
);
CREATE TABLE pairs (
    repository TEXT NOT NULL,
    pair TEXT NOT NULL,
    held BOOLEAN NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (repository, pair)
);
CREATE TABLE pushers (
    repository TEXT NOT NULL,
    number INTEGER NOT NULL,
    login TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (repository, number, login)
);
CREATE TABLE replays (
    repository TEXT NOT NULL,
    pair TEXT NOT NULL,
    side TEXT NOT NULL,
    number INTEGER NOT NULL,
    lineage TEXT,
    policy TEXT NOT NULL,
    transcript TEXT NOT NULL,
    grades TEXT,
    created DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (repository, pair, side, number)
);
CREATE INDEX replays_by_lineage ON replays (repository, lineage);
CREATE TABLE repositories (
    repository TEXT NOT NULL,
    installation BIGINT NOT NULL,
    full_name TEXT NOT NULL,
    clone_url TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (repository)
);
CREATE TABLE runs (
    repository TEXT NOT NULL,
    head TEXT NOT NULL,
    check_name TEXT NOT NULL,
    external_id TEXT NOT NULL,
    github_id BIGINT,
    conclusion TEXT,
    content TEXT,
    created DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (repository, head, check_name)
);
CREATE TABLE schema_version (
    version INTEGER NOT NULL
);
CREATE TABLE suspects (
    repository TEXT NOT NULL,
    thread TEXT NOT NULL,
    task TEXT NOT NULL,
    code TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (repository, thread, task, code)
);
CREATE TABLE workers (
    worker TEXT NOT NULL,
    beat BIGINT,
    created DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (worker)
);
INSERT INTO schema_version VALUES (1);
