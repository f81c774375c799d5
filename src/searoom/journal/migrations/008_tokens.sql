-- Credentials for the server. Only a digest of each secret is kept. A session goes with its `parent` token.
CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    parent TEXT NOT NULL,
    user_id TEXT NOT NULL,
    roles TEXT NOT NULL,
    attributes TEXT NOT NULL,
    name TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    expires DOUBLE PRECISION
);

-- OpenAI's clients send a whole conversation each time. Its digest leads back to the run that it ended with.
CREATE TABLE chats (
    key {key},
    digest TEXT NOT NULL,
    user_id TEXT NOT NULL,
    run_id TEXT NOT NULL
);
CREATE INDEX chats_by_digest ON chats (digest);
CREATE INDEX chats_by_run ON chats (run_id);
