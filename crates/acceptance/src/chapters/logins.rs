//! Chapter 6: what a stolen database login cannot do.

use anyhow::{Result, ensure};
use sqlx::{Connection, Executor};

use crate::stack::Stack;

/// PostgreSQL's `insufficient_privilege`. A refusal by the table's trigger has another code, and
/// does not count.
const DENIED: &str = "42501";
const NEITHER: [&str; 5] = [
    "UPDATE audit_events SET entry = ''",
    "DELETE FROM audit_events",
    "TRUNCATE audit_events",
    "ALTER TABLE audit_events DISABLE TRIGGER USER",
    "SET session_replication_role = replica",
];
const NOT_API: [&str; 1] = ["DELETE FROM effects"];
const NOT_TOOLS: [&str; 5] = [
    "SELECT key_hash FROM api_keys",
    "SELECT original FROM document_contents",
    "SELECT result FROM runs",
    "INSERT INTO approvals VALUES ('', '', '', 0, '')",
    "DELETE FROM switches",
];

pub async fn check(stack: &Stack) -> Result<String> {
    for (role, own) in [("api", NOT_API.as_slice()), ("tools", &NOT_TOOLS)] {
        let mut connection = stack.database(role).await?;
        for &statement in NEITHER.iter().chain(own) {
            let mut transaction = connection.begin().await?;
            let result = transaction.execute(statement).await;
            transaction.rollback().await?;
            let error = result.as_ref().err().and_then(sqlx::Error::as_database_error);
            let denied = error.and_then(|error| error.code()).is_some_and(|code| code == DENIED);
            ensure!(denied, "caseops_{role} has the right to {statement}");
        }
    }
    Ok("neither database login has the right to change or delete an audit row".into())
}
