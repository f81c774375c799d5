CREATE INDEX memories_by_word ON memories USING gin (array_to_tsvector(string_to_array(terms, ' '))) WHERE superseded_by IS NULL;
