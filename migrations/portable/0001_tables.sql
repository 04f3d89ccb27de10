-- Times are microseconds since 1970, and flags are 0 or 1. Nothing is NULL: absent is '' or 0.
-- A `body` is JSON.

-- Facts about the deployment, such as whether it holds demo data.
CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- Updating a tenant's row is the lock under which its cases and documents change.
CREATE TABLE tenants (
    tenant_id TEXT PRIMARY KEY,
    knowledge_issued BIGINT NOT NULL
);

CREATE TABLE api_keys (
    key_hash TEXT PRIMARY KEY,
    key_id TEXT NOT NULL UNIQUE,
    tenant_id TEXT NOT NULL,
    body TEXT NOT NULL,
    revoked_at BIGINT NOT NULL
);

CREATE TABLE sessions (
    session_hash TEXT PRIMARY KEY,
    tenant_id TEXT NOT NULL,
    key_id TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE rulebooks (
    tenant_id TEXT NOT NULL,
    rulebook_id TEXT NOT NULL,
    version TEXT NOT NULL,
    position BIGINT NOT NULL,
    body TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (tenant_id, rulebook_id, version)
);

CREATE TABLE cases (
    tenant_id TEXT NOT NULL,
    case_id TEXT NOT NULL,
    version BIGINT NOT NULL,
    rulebook_id TEXT NOT NULL,
    body TEXT NOT NULL,
    digest TEXT NOT NULL,
    documents_issued BIGINT NOT NULL,
    -- The amount for which the claim was approved.
    approved TEXT NOT NULL,
    PRIMARY KEY (tenant_id, case_id)
);

-- Where each case stands. `tags` lists its reasons and missing documents for filters, and `triage`
-- is the verdict on this version, or ''.
CREATE TABLE queue (
    tenant_id TEXT NOT NULL,
    case_id TEXT NOT NULL,
    version BIGINT NOT NULL,
    submitted_at BIGINT NOT NULL,
    state TEXT NOT NULL,
    tags TEXT NOT NULL,
    triage TEXT NOT NULL,
    PRIMARY KEY (tenant_id, case_id)
);
CREATE INDEX queue_by_age ON queue (tenant_id, submitted_at, case_id, state, tags);
CREATE INDEX queue_by_state ON queue (tenant_id, state, submitted_at, case_id, tags);
CREATE INDEX queue_by_finding ON queue (tenant_id, state, tags);

-- What handlers concluded.
CREATE TABLE reviews (
    review_id TEXT PRIMARY KEY,
    tenant_id TEXT NOT NULL,
    case_id TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX reviews_by_case ON reviews (tenant_id, case_id, review_id);

-- What an import replaced, so that an old run's evidence can still be looked up.
CREATE TABLE case_history (
    tenant_id TEXT NOT NULL,
    case_id TEXT NOT NULL,
    version BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (tenant_id, case_id, version)
);

-- Claimants' names and contacts, encrypted.
CREATE TABLE vault (
    tenant_id TEXT NOT NULL,
    case_id TEXT NOT NULL,
    token TEXT NOT NULL UNIQUE,
    sealed BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, case_id)
);

-- Erased cases, by keyed hash.
CREATE TABLE tombstones (
    tenant_id TEXT NOT NULL,
    case_hash TEXT NOT NULL,
    erased_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, case_hash)
);

-- In the next three, `case_id` is '' for the tenant's runbooks and guidance.
CREATE TABLE documents (
    tenant_id TEXT NOT NULL,
    case_id TEXT NOT NULL,
    document_id TEXT NOT NULL,
    number BIGINT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    content_hash TEXT NOT NULL,
    held_back BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (tenant_id, case_id, document_id)
);
CREATE INDEX documents_by_hash ON documents (tenant_id, content_hash, case_id);
CREATE INDEX documents_by_kind ON documents (tenant_id, case_id, kind, name);
CREATE INDEX documents_held_back ON documents (tenant_id, case_id, number) WHERE held_back = 1;

CREATE TABLE document_contents (
    tenant_id TEXT NOT NULL,
    case_id TEXT NOT NULL,
    document_id TEXT NOT NULL,
    body TEXT NOT NULL,
    original BYTEA NOT NULL,
    PRIMARY KEY (tenant_id, case_id, document_id)
);

CREATE TABLE passages (
    passage_id TEXT PRIMARY KEY,
    tenant_id TEXT NOT NULL,
    case_id TEXT NOT NULL,
    document_id TEXT NOT NULL,
    ordinal BIGINT NOT NULL,
    content TEXT NOT NULL,
    content_hash TEXT NOT NULL
);
CREATE INDEX passages_by_document ON passages (tenant_id, case_id, document_id, ordinal);

CREATE TABLE notes (
    note_id TEXT PRIMARY KEY,
    tenant_id TEXT NOT NULL,
    case_id TEXT NOT NULL,
    body TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX notes_by_case ON notes (tenant_id, case_id, note_id);
CREATE INDEX notes_by_expiry ON notes (expires_at);

-- Running processes. A run or an audit chain whose worker has gone quiet may be taken over.
CREATE TABLE workers (
    worker_id TEXT PRIMARY KEY,
    alive_until BIGINT NOT NULL
);

-- Every request that has an idempotency key. `result` is '' until it has finished.
CREATE TABLE runs (
    run_id TEXT PRIMARY KEY,
    fence BIGINT NOT NULL,
    tenant_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    idempotency_key TEXT NOT NULL,
    case_id TEXT NOT NULL,
    request_hash TEXT NOT NULL,
    worker_id TEXT NOT NULL,
    -- While it runs, when its worker loses it. While it is queued, when it may start.
    lease_until BIGINT NOT NULL,
    status TEXT NOT NULL,
    result TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    batch_id TEXT NOT NULL,
    -- Who asked for what, encrypted. With it any worker can finish the run, and then it is emptied.
    sealed_order BYTEA NOT NULL,
    -- Attempts since it was accepted or retried by a person, and why the last one failed.
    tries BIGINT NOT NULL,
    failure TEXT NOT NULL,
    UNIQUE (tenant_id, kind, idempotency_key)
);
CREATE INDEX runs_by_case ON runs (tenant_id, case_id, run_id);
CREATE INDEX runs_by_tenant ON runs (tenant_id, run_id);
CREATE INDEX runs_by_batch ON runs (tenant_id, batch_id, case_id, status) WHERE batch_id <> '';
CREATE INDEX runs_unfinished ON runs (status, tenant_id, batch_id, run_id)
    WHERE status = 'queued' OR status = 'running' OR status = 'set_aside';

-- `whole` is 1 for a batch over all of a tenant's cases, which its credential can continue.
CREATE TABLE batches (
    batch_id TEXT PRIMARY KEY,
    tenant_id TEXT NOT NULL,
    credential TEXT NOT NULL,
    whole BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX batches_by_tenant ON batches (tenant_id, batch_id);

CREATE TABLE delegated_tasks (
    run_id TEXT NOT NULL,
    task_id TEXT NOT NULL,
    tenant_id TEXT NOT NULL,
    fence BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (run_id, task_id)
);

-- Calls charged to each link of a chain. A single-use link's row is its spent nonce. A caller's
-- requests in one second are counted here too.
CREATE TABLE link_usage (
    link_id TEXT PRIMARY KEY,
    spent BIGINT NOT NULL,
    ended BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- What the tool server gave each task: its evidence references, and its label as twice
-- the class, plus 1 if it was untrusted.
CREATE TABLE served_evidence (
    run_id TEXT NOT NULL,
    task_id TEXT NOT NULL,
    tenant_id TEXT NOT NULL,
    label BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX served_evidence_by_run ON served_evidence (run_id, label);

-- Running totals for the model's budgets. An `account` is a run's id or a date.
CREATE TABLE model_spending (
    tenant_id TEXT NOT NULL,
    account TEXT NOT NULL,
    tokens BIGINT NOT NULL,
    micros BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, account)
);

-- Events that the broker does not have yet, and how often it has refused each.
CREATE TABLE outbox_events (
    event_id TEXT PRIMARY KEY,
    tenant_id TEXT NOT NULL,
    aggregate_id TEXT NOT NULL,
    body TEXT NOT NULL,
    refusals BIGINT NOT NULL
);

CREATE TABLE actions (
    action_id TEXT PRIMARY KEY,
    tenant_id TEXT NOT NULL,
    case_id TEXT NOT NULL,
    status TEXT NOT NULL,
    -- When a pending action expires, or an executing one is given up for lost.
    due_at BIGINT NOT NULL,
    body TEXT NOT NULL,
    outcome TEXT NOT NULL
);
CREATE INDEX actions_by_case ON actions (tenant_id, case_id, action_id);
CREATE INDEX actions_by_tenant ON actions (tenant_id, action_id);
CREATE INDEX actions_by_status ON actions (tenant_id, status, action_id);
CREATE INDEX actions_open ON actions (due_at) WHERE status IN ('pending_approval', 'executing');

CREATE TABLE approvals (
    action_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    tenant_id TEXT NOT NULL,
    approved_at BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (action_id, user_name)
);
CREATE INDEX approvals_by_user ON approvals (tenant_id, user_name, approved_at);

-- The effect ledger. A row is written before an effect starts, and no action gets a second.
CREATE TABLE effects (
    action_id TEXT PRIMARY KEY,
    tenant_id TEXT NOT NULL,
    started_at BIGINT NOT NULL
);

-- `tenant_id` is '' for a switch that applies to every tenant.
CREATE TABLE switches (
    tenant_id TEXT NOT NULL,
    target TEXT NOT NULL,
    name TEXT NOT NULL,
    body TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, target, name)
);

-- The highest number is in force.
CREATE TABLE policies (
    number BIGINT PRIMARY KEY,
    source TEXT NOT NULL,
    body TEXT NOT NULL
);

CREATE TABLE audit_chains (
    chain_id TEXT PRIMARY KEY,
    worker_id TEXT NOT NULL,
    -- The chain has at least this many records.
    length BIGINT NOT NULL
);

CREATE TABLE audit_events (
    chain_id TEXT NOT NULL,
    seq BIGINT NOT NULL,
    tenant_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    action TEXT NOT NULL,
    security_event TEXT NOT NULL,
    at BIGINT NOT NULL,
    entry TEXT NOT NULL,
    hash TEXT NOT NULL,
    signature TEXT NOT NULL,
    PRIMARY KEY (chain_id, seq)
);
CREATE INDEX audit_events_by_time ON audit_events (tenant_id, at);
CREATE INDEX audit_events_by_action ON audit_events (tenant_id, action, at);
CREATE INDEX audit_events_by_run ON audit_events (run_id, at) WHERE run_id <> '';
CREATE INDEX audit_events_security ON audit_events (tenant_id, at) WHERE security_event <> '';
