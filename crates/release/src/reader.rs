use caseops_authority::Class;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::Reason;

/// Who receives an output, and by which way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reader {
    pub clearance: Class,
    pub channel: Channel,
    /// May see typed personal fields. Free text is redacted for every reader.
    pub personal: bool,
}

impl Reader {
    /// Why data of `class` may not go to this reader, if it may not.
    pub(crate) fn refusal(self, class: Class) -> Option<Reason> {
        let cleared = class <= self.clearance;
        match class {
            Class::Restricted if !cleared || self.channel == Channel::External => {
                Some(Reason::RestrictedOutputRequiresExplicitRelease)
            }
            _ if !cleared => Some(Reason::ClassAboveClearance),
            _ => None,
        }
    }
}

/// Whether an output stays inside the organisation.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, Display, EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Channel {
    Internal,
    /// Never carries restricted data, whatever the reader's clearance.
    External,
}
