//! Reads claims tables, mail and documents.
