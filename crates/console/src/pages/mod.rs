//! A module for each page, with the forms that it posts.

pub(crate) mod approvals;
pub(crate) mod batch;
pub(crate) mod case;
pub(crate) mod document;
pub(crate) mod export;
pub(crate) mod import;
pub(crate) mod queue;
pub(crate) mod run;
pub(crate) mod security;
