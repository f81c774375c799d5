-- `head` is JSON: what is live, what is on trial, and the running tests. `revision` changes with what is served.
CREATE TABLE playbooks (
    agent TEXT PRIMARY KEY,
    revision TEXT NOT NULL,
    head TEXT NOT NULL
);

-- A version only lists its parts, so that a part can be erased from every version at once.
CREATE TABLE playbook_versions (
    agent TEXT NOT NULL,
    number BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (agent, number)
);

CREATE TABLE playbook_parts (
    id TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    data TEXT NOT NULL,
    weights BYTEA NOT NULL
);

-- Whose runs a part was learned from.
CREATE TABLE playbook_sources (
    user_id TEXT NOT NULL,
    part TEXT NOT NULL,
    PRIMARY KEY (user_id, part)
);

-- What learning has read from a run, up to its event `seen`. `counted` is how far the tests have taken it in:
-- 0 not at all, 1 its guard metrics, 2 its reward too. `news` is 1 if there is more, and 2 for a correction.
-- `watched` is what `metrics` was when it was last counted.
CREATE TABLE playbook_runs (
    key {key},
    run_id TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    user_id TEXT NOT NULL,
    started DOUBLE PRECISION NOT NULL,
    version BIGINT NOT NULL,
    trial BIGINT NOT NULL,
    kind TEXT NOT NULL,
    strategy TEXT NOT NULL,
    probability DOUBLE PRECISION NOT NULL,
    updated DOUBLE PRECISION NOT NULL,
    seen BIGINT NOT NULL,
    reward DOUBLE PRECISION,
    due DOUBLE PRECISION,
    metrics TEXT NOT NULL,
    example TEXT NOT NULL,
    counted BIGINT NOT NULL DEFAULT 0,
    watched TEXT NOT NULL DEFAULT '{}',
    news BIGINT NOT NULL DEFAULT 1,
    embedder TEXT NOT NULL DEFAULT '',
    vector BYTEA
);
CREATE INDEX playbook_runs_by_agent ON playbook_runs (agent, key);
CREATE INDEX playbook_runs_by_user ON playbook_runs (user_id);
CREATE INDEX playbook_runs_by_update ON playbook_runs (agent, updated);
CREATE INDEX playbook_runs_by_trial ON playbook_runs (agent, trial);
CREATE INDEX playbook_runs_with_news ON playbook_runs (agent, key) WHERE news > 0;
CREATE INDEX playbook_runs_due ON playbook_runs (agent, due) WHERE due IS NOT NULL;
