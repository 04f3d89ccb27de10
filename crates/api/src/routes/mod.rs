//! Every route that needs a key, and who may call it.

pub(crate) mod actions;
mod approvals;
mod audit;
mod background;
mod batches;
mod cases;
mod credentials;
pub(crate) mod documents;
mod governance;
pub(crate) mod imports;
mod queue;
mod runs;
mod switches;

use caseops_store::Role::{self, Admin, Approver, Auditor, Handler, Operator, Viewer};

use crate::framework::Table;

const ANYONE: &[Role] = &[Viewer, Handler, Approver, Auditor, Admin, Operator];
const READERS: &[Role] = &[Viewer, Handler, Approver];
const CLAIMS_TEAM: &[Role] = &[Handler, Approver];
const HANDLERS: &[Role] = &[Handler];
const MINDERS: &[Role] = &[Handler, Admin, Operator];
const APPROVERS: &[Role] = &[Approver];
const AUDITORS: &[Role] = &[Auditor];
const ADMINS: &[Role] = &[Admin, Operator];
const OPERATORS: &[Role] = &[Operator];

#[rustfmt::skip]
pub(crate) fn table() -> Table {
    Table::default()
        .run(("POST /v1/cases/{case_id}/investigations", HANDLERS, "Check the documents, with no agent"), runs::baseline)
        .run(("POST /v1/cases/{case_id}/agent-runs", HANDLERS, "Check the documents with one agent"), runs::single)
        .run(("POST /v1/cases/{case_id}/collaboration-runs", HANDLERS, "Delegate to the investigators"), runs::collaboration)
        .run(("POST /v1/cases/{case_id}/context-investigations", HANDLERS, "Answer from a context pack"), runs::context)
        .run(("POST /v1/cases/{case_id}/system-runs", HANDLERS, "Derive the verdict twice and compare"), runs::system)
        .route(("GET /v1/runs", ANYONE, "List runs, newest first"), runs::list)
        .route(("GET /v1/runs/{run_id}", ANYONE, "Read a run of any kind"), runs::read)
        .route(("GET /v1/runs/{run_id}/decisions", ANYONE, "Read a run's guard decisions"), runs::decisions)
        .route(("GET /v1/system-runs/{run_id}/context-graph", ANYONE, "Read a run's provenance"), runs::graph)
        .command(("POST /v1/system-runs/{run_id}/operational-assessments", &[Handler, Operator], "Say how a run went for whoever operates the service"), runs::assess)

        .events(("GET /v1/runs/{run_id}/events", ANYONE, "Follow a run until it ends"), background::progress)
        .command(("POST /v1/runs/{run_id}/cancellations", MINDERS, "Cancel a run that has no result"), background::cancel)
        .command(("POST /v1/runs/{run_id}/retries", MINDERS, "Queue a run that was set aside"), background::retry)
        .command(("POST /v1/batches", HANDLERS, "Queue a system run for each of many cases"), batches::create)
        .route(("GET /v1/batches", ANYONE, "List batches, newest first"), batches::list)
        .route(("GET /v1/batches/{batch_id}", ANYONE, "Count a batch's runs by status"), batches::read)
        .events(("GET /v1/batches/{batch_id}/events", ANYONE, "Follow a batch until it ends"), batches::read)
        .route(("GET /v1/batches/{batch_id}/runs", READERS, "List a batch's runs and verdicts, by case"), batches::runs)
        .command(("POST /v1/batches/{batch_id}/cancellations", MINDERS, "Cancel what is left of a batch"), batches::cancel)
        .command(("POST /v1/batches/{batch_id}/retries", MINDERS, "Queue a batch's set-aside runs"), batches::retry)
        .route(("GET /v1/backlog", MINDERS, "Count the runs and events that wait or were set aside"), background::backlog)
        .command(("POST /v1/backlog/retries", MINDERS, "Queue all that was set aside"), background::retry_all)

        .command(("POST /v1/imports/rulebooks", HANDLERS, "Add a rulebook version"), imports::rulebook)
        .command(("POST /v1/imports/cases", HANDLERS, "Import a claims table, all rows or none"), imports::cases)
        .route(("POST /v1/imports/previews", HANDLERS, "Say how a claims table would be read, and store nothing"), imports::preview)
        .route(("GET /v1/rulebooks", ANYONE, "List rulebook versions"), imports::rulebooks)
        .route(("GET /v1/cases", READERS, "List cases"), cases::list)
        .route(("GET /v1/cases/{case_id}", READERS, "Read a case"), cases::read)
        .route(("GET /v1/cases/{case_id}/notes", READERS, "List a case's notes"), cases::notes)
        .command(("POST /v1/cases/{case_id}/reviews", HANDLERS, "Record the outcome of a review"), queue::record)
        .route(("GET /v1/cases/{case_id}/reviews", READERS, "List a case's reviews"), queue::reviews)
        .route(("GET /v1/queue", READERS, "List cases with their latest verdicts, oldest first"), queue::list)
        .route(("GET /v1/queue/counts", READERS, "Count the cases by state and finding"), queue::counts)
        .route(("GET /v1/vault/{token}", CLAIMS_TEAM, "Turn a claimant's token into their details"), cases::reveal)

        .command(("POST /v1/cases/{case_id}/documents", HANDLERS, "Add a file to a case"), documents::upload)
        .route(("GET /v1/cases/{case_id}/documents", READERS, "List a case's files"), documents::list)
        .route(("GET /v1/cases/{case_id}/documents/{document_id}", READERS, "Read a file's text"), documents::read)
        .command(("POST /v1/cases/{case_id}/documents/{document_id}/reviews", HANDLERS, "Release, quarantine or label a file"), documents::review)
        .command(("POST /v1/knowledge", HANDLERS, "Add a runbook for the whole tenant"), documents::upload)
        .route(("GET /v1/knowledge", READERS, "List runbooks"), documents::list)
        .route(("GET /v1/knowledge/{document_id}", READERS, "Read a runbook's text"), documents::read)
        .command(("POST /v1/knowledge/{document_id}/reviews", HANDLERS, "Release or quarantine a runbook"), documents::review)
        .route(("GET /v1/held-back", CLAIMS_TEAM, "List every file that is held back"), documents::held_back)

        .command(("POST /v1/cases/{case_id}/actions", HANDLERS, "Call a write tool, or propose the call"), actions::propose)
        .route(("GET /v1/actions", CLAIMS_TEAM, "List actions"), actions::list)
        .route(("GET /v1/actions/{action_id}", CLAIMS_TEAM, "Read an action and its preview"), actions::read)
        .command(("POST /v1/actions/{action_id}/approvals", APPROVERS, "Approve or reject an action"), approvals::decide)
        .command(("POST /v1/actions/{action_id}/settlements", APPROVERS, "Say what became of an unknown outcome"), approvals::settle)

        .route(("GET /v1/me", ANYONE, "Who the caller is, and the server's time"), credentials::me)
        .command(("POST /v1/sessions", ANYONE, "Exchange the credential for a session"), credentials::start_session)
        .command(("POST /v1/sessions/revocations", ANYONE, "End every session of the credential"), credentials::end_sessions)
        .command(("POST /v1/tokens", HANDLERS, "Issue a token for an MCP client"), credentials::issue_token)
        .command(("POST /v1/keys", ADMINS, "Create an API key"), credentials::create_key)
        .route(("GET /v1/keys", ADMINS, "List API keys"), credentials::list_keys)
        .command(("POST /v1/keys/{key_id}/revocations", ADMINS, "Revoke an API key"), credentials::revoke_key)

        .route(("GET /v1/switches", ADMINS, "List the kill switches that are on"), switches::list)
        .command(("POST /v1/switches", ADMINS, "Turn a kill switch on or off"), switches::set)
        .route(("GET /v1/policies", OPERATORS, "List policy versions"), governance::policies)
        .command(("POST /v1/policies", OPERATORS, "Check and publish a policy"), governance::publish)
        .command(("POST /v1/policies/rollbacks", OPERATORS, "Put an earlier policy back in force"), governance::roll_back)
        .route(("GET /v1/tools", OPERATORS, "List the tools and whether each matches its manifest"), governance::tools)

        .route(("GET /v1/audit/events", AUDITORS, "List audit entries"), audit::list)
        .route(("GET /v1/audit/records", AUDITORS, "Export audit records with their hashes"), audit::export)
        .route(("GET /v1/audit/chains", AUDITORS, "List the audit chains and their lengths, unverified"), audit::chains)
        .route(("POST /v1/audit/verifications", AUDITORS, "Verify every audit chain"), audit::verify)
}
