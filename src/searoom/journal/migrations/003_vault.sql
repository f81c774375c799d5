CREATE TABLE vault (
    user_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    number BIGINT NOT NULL,
    placeholder TEXT NOT NULL,
    digest TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (user_id, kind, number)
);
CREATE INDEX vault_by_value ON vault (user_id, kind, digest);
