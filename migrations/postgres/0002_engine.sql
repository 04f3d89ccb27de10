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

-- No query is planned by the values in these, and ANALYZE would spend most of its time sorting them.
ALTER TABLE runs ALTER COLUMN result SET STATISTICS 0, ALTER COLUMN sealed_order SET STATISTICS 0;
ALTER TABLE audit_events ALTER COLUMN entry SET STATISTICS 0, ALTER COLUMN hash SET STATISTICS 0,
    ALTER COLUMN signature SET STATISTICS 0;
ALTER TABLE delegated_tasks ALTER COLUMN body SET STATISTICS 0;
ALTER TABLE served_evidence ALTER COLUMN body SET STATISTICS 0;
ALTER TABLE outbox_events ALTER COLUMN body SET STATISTICS 0;

-- The second wall between tenants: a connection sees the rows of the tenant that it has named, or
-- with '*' those of all. It binds every login but the tables' owner. The search index has no tenant
-- column; it holds keyed hashes, and is read only through `passages`.
DO $$
DECLARE
    walled name;
BEGIN
    FOR walled IN
        SELECT table_name FROM information_schema.columns
        WHERE table_schema = current_schema() AND column_name = 'tenant_id'
    LOOP
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY', walled);
        EXECUTE format(
            $p$CREATE POLICY own_tenant ON %I
                USING (current_setting('caseops.tenant', true) IN (tenant_id, '*'))$p$,
            walled);
    END LOOP;
END
$$;
