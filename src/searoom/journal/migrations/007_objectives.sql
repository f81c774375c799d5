-- `definition` and `head` are JSON: what was declared, and how it stands.
CREATE TABLE objectives (
    name TEXT PRIMARY KEY,
    definition TEXT NOT NULL,
    head TEXT NOT NULL
);

-- One row for each tick or event, which outlives its run so that a repeat is known. `data` is kept until the run
-- has it. `cost` and `tokens` are reserved until `ended`, and then true. The run is read up to its event `seen`.
CREATE TABLE objective_runs (
    key {key},
    run_id TEXT NOT NULL UNIQUE,
    objective TEXT NOT NULL,
    cause TEXT NOT NULL,
    due DOUBLE PRECISION NOT NULL,
    data TEXT NOT NULL DEFAULT 'null',
    status TEXT NOT NULL,
    started DOUBLE PRECISION,
    ended DOUBLE PRECISION,
    cost DOUBLE PRECISION NOT NULL DEFAULT 0,
    tokens BIGINT NOT NULL DEFAULT 0,
    seen BIGINT NOT NULL DEFAULT 0,
    outcome DOUBLE PRECISION
);
CREATE INDEX objective_runs_by_key ON objective_runs (objective, key);
CREATE INDEX objective_runs_by_status ON objective_runs (objective, status, key);
CREATE INDEX objective_runs_by_end ON objective_runs (objective, ended);

-- Readings of the measure, which have a `value`, and changes of phase.
CREATE TABLE objective_log (
    key {key},
    objective TEXT NOT NULL,
    kind TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    value DOUBLE PRECISION,
    text TEXT NOT NULL
);
CREATE INDEX objective_log_by_kind ON objective_log (objective, kind, key);

CREATE INDEX runs_by_agent_update ON runs (agent, updated);
