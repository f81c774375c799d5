-- `scope` is a digest of the user and the agent. `terms` is the text as the word index takes it.
-- `embedder` made the memory's vector, if it has one.
CREATE TABLE memories (
    key {key},
    scope TEXT NOT NULL,
    user_id TEXT NOT NULL,
    agent TEXT NOT NULL,
    kind TEXT NOT NULL,
    topic TEXT NOT NULL,
    text TEXT NOT NULL,
    terms TEXT NOT NULL,
    source TEXT NOT NULL,
    untrusted BIGINT NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    superseded_by BIGINT,
    embedder TEXT NOT NULL DEFAULT ''
);
CREATE INDEX memories_by_user ON memories (user_id, key);
CREATE INDEX memories_by_kind ON memories (scope, kind, key) WHERE superseded_by IS NULL;
CREATE INDEX memories_by_topic ON memories (scope, topic) WHERE superseded_by IS NULL;
CREATE INDEX memories_by_embedder ON memories (scope, embedder) WHERE superseded_by IS NULL;

-- `vector` has unit length, in 16-bit floats. `sketch` is its signs.
CREATE TABLE memory_vectors (
    key {key},
    memory BIGINT NOT NULL UNIQUE,
    space TEXT NOT NULL,
    sketch BYTEA NOT NULL,
    vector BYTEA NOT NULL
);
CREATE INDEX memory_vectors_by_space ON memory_vectors (space, key);

-- Words that a summariser failed on, kept for its next try.
CREATE TABLE memory_backlog (
    key {key},
    scope TEXT NOT NULL,
    user_id TEXT NOT NULL,
    text TEXT NOT NULL,
    source TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL
);
CREATE INDEX memory_backlog_by_scope ON memory_backlog (scope, key);

-- That a user was erased. `subject` is a digest of their id.
CREATE TABLE tombstones (
    subject TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    erased TEXT NOT NULL
);
