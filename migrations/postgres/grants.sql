-- Neither login owns a table, and neither can change or delete an audit record.
REVOKE ALL ON ALL TABLES IN SCHEMA public FROM caseops_api, caseops_tools;

GRANT SELECT ON ALL TABLES IN SCHEMA public TO caseops_api;
GRANT INSERT ON audit_events, rulebooks, policies, document_contents, passages, passage_index,
    case_history, approvals, reviews, batches TO caseops_api;
GRANT INSERT, UPDATE ON tenants, api_keys, cases, documents, audit_chains, link_usage,
    delegated_tasks, queue TO caseops_api;
GRANT INSERT, UPDATE, DELETE ON workers, runs, vault, switches, sessions, outbox_events
    TO caseops_api;
GRANT UPDATE ON actions TO caseops_api;
-- For retention.
GRANT DELETE ON link_usage, served_evidence, delegated_tasks, notes, model_spending, batches
    TO caseops_api;

-- The tool server cannot read API keys, runs' results or original files, and cannot write an
-- approval, a switch, a policy or a rulebook.
GRANT SELECT ON _sqlx_migrations, settings, rulebooks, switches, policies TO caseops_tools;
GRANT SELECT, INSERT ON audit_events, effects, tombstones TO caseops_tools;
GRANT SELECT, INSERT, UPDATE ON tenants, audit_chains, link_usage, actions, model_spending
    TO caseops_tools;
GRANT SELECT, INSERT, UPDATE, DELETE ON workers TO caseops_tools;
GRANT SELECT, INSERT, DELETE ON served_evidence, notes TO caseops_tools;
GRANT SELECT, UPDATE ON cases TO caseops_tools;
-- For erasure.
GRANT SELECT, DELETE ON vault, documents, passages, passage_index TO caseops_tools;
GRANT DELETE ON document_contents, case_history, runs, delegated_tasks, reviews TO caseops_tools;
GRANT SELECT (tenant_id, case_id) ON document_contents, case_history, reviews TO caseops_tools;
GRANT SELECT (tenant_id, case_id, version), UPDATE ON queue TO caseops_tools;
GRANT SELECT (tenant_id, case_id, run_id, kind, status, fence),
    UPDATE (fence, lease_until, status, sealed_order) ON runs TO caseops_tools;
GRANT SELECT (tenant_id, run_id) ON delegated_tasks TO caseops_tools;
