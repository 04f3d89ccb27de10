//! The CaseOps database schema.
