-- All of a row but its writer's bookkeeping is derived from the run's events.
CREATE TABLE runs (
    key {key},
    id TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    user_id TEXT NOT NULL,
    thread TEXT NOT NULL,
    parent TEXT NOT NULL,
    message TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    updated DOUBLE PRECISION NOT NULL,
    status TEXT NOT NULL DEFAULT 'running',
    steps BIGINT NOT NULL DEFAULT 0,
    tokens BIGINT NOT NULL DEFAULT 0,
    cost DOUBLE PRECISION DEFAULT 0,
    pending BIGINT NOT NULL DEFAULT 0,
    deadline DOUBLE PRECISION,
    seq BIGINT NOT NULL,
    head BYTEA NOT NULL,
    epoch BIGINT NOT NULL DEFAULT 1,
    writer TEXT NOT NULL,
    lease DOUBLE PRECISION NOT NULL,
    turn BIGINT NOT NULL,
    posted BIGINT NOT NULL DEFAULT 0,
    taken BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX runs_by_thread ON runs (thread, key);
CREATE INDEX runs_by_user ON runs (user_id, key);
CREATE INDEX runs_by_status ON runs (status, key);
CREATE INDEX runs_held ON runs (writer) WHERE writer <> '';

CREATE TABLE events (
    run BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    kind TEXT NOT NULL,
    body TEXT NOT NULL,
    hash BYTEA NOT NULL,
    PRIMARY KEY (run, seq)
);

CREATE TABLE inbox (
    run_id TEXT NOT NULL,
    number BIGINT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    kind TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (run_id, number)
);
