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
