//! The CaseOps HTTP API.
