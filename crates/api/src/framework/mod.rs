//! What every request goes through.

mod caller;
mod envelope;
mod identity;
mod input;
mod later;
mod limits;
mod openapi;
mod problem;
mod progress;
mod replay;
mod reply;
mod table;

pub(crate) use caller::Cx;
pub(crate) use envelope::envelope;
pub(crate) use input::{Body, Input, Params, Upload};
pub(crate) use later::Orders;
pub use limits::Limits;
pub(crate) use problem::{Problem, Result};
pub(crate) use progress::Progress;
pub(crate) use reply::{Page, Paging, Plain, Reply};
pub use table::Access;
pub(crate) use table::Table;
