//! The five read tools over cases.
