-- Amounts are in millionths. A share is a digest of a limit and whose it is, so it names nobody.
CREATE TABLE charges (
    holder TEXT NOT NULL,
    share TEXT NOT NULL,
    amount BIGINT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (holder, share)
);
CREATE INDEX charges_by_share ON charges (share, at);

-- `used` is the sum of the share's charges from `since` on.
CREATE TABLE shares (
    share TEXT PRIMARY KEY,
    used BIGINT NOT NULL,
    since DOUBLE PRECISION NOT NULL
);
