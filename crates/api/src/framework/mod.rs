//! What every request goes through.

mod caller;
mod envelope;
mod identity;
mod input;
mod limits;
mod openapi;
mod problem;
mod reply;
mod table;

pub(crate) use caller::Cx;
pub(crate) use envelope::envelope;
pub(crate) use identity::LOCAL;
pub(crate) use input::{Body, Input, Params, Upload};
pub use limits::Limits;
pub(crate) use problem::{Problem, Result};
pub(crate) use reply::{Page, Paging, Plain, Reply};
pub use table::Access;
pub(crate) use table::Table;
