-- A tool result that was too large to show, in parts of equal length. `body` is UTF-8, as it may hold NUL.
CREATE TABLE results (
    id TEXT NOT NULL,
    part BIGINT NOT NULL,
    user_id TEXT NOT NULL,
    thread TEXT NOT NULL,
    run_id TEXT NOT NULL,
    length BIGINT NOT NULL,
    untrusted BIGINT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (id, part)
);
CREATE INDEX results_by_user ON results (user_id);
CREATE INDEX results_by_run ON results (run_id);
