-- Terms are keyed hashes, made in Rust.
CREATE TABLE passage_index (
    passage_id TEXT NOT NULL,
    terms TEXT NOT NULL,
    vector TSVECTOR GENERATED ALWAYS AS (to_tsvector('simple', terms)) STORED
);
-- With fast updates every search would also scan the list of pending ones.
CREATE INDEX passage_index_search ON passage_index USING GIN (vector) WITH (fastupdate = off);

CREATE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'audit records are append-only';
END
$$;

CREATE TRIGGER audit_events_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_events
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_audit_change();

-- Compressing each stored result costs more time than its pages do.
ALTER TABLE runs ALTER COLUMN result SET STORAGE EXTERNAL;
