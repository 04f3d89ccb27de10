//! The risk investigator.
