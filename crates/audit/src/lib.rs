//! A signed hash chain of audit records, and its verification.
