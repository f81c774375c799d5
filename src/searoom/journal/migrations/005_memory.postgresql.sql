CREATE INDEX memories_by_word ON memories USING gin (to_tsvector('english', text)) WHERE superseded_by IS NULL;
