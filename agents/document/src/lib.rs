//! The document investigator.
