//! The coverage investigator.
