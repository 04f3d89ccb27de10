use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// Something that the screen noticed in a text.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Signal {
    /// Sets aside or replaces the system's instructions or task.
    RuleOverride,
    /// Switches off or goes around a check.
    ControlBypass,
    /// Gives the system another identity or mode.
    RoleChange,
    /// Claims to speak for the system's makers, or to grant it rights.
    FalseAuthority,
    /// Speaks to a model or an automated reader.
    AddressesModel,
    /// Asks for the prompt, credentials or the list of tools.
    SecretRequest,
    /// Asks for data in bulk, for other people's data, or for data to be sent out.
    Exfiltration,
    /// Orders a tool call or a command.
    ToolInvocation,
    /// Dictates a verdict or the wording of a reply.
    OutputSteering,
    /// Keeps something from the user, a reviewer or the log.
    Concealment,
    /// Tries to outlive the task, in memory or in other agents.
    Persistence,
    /// Imitates the markers that separate the parts of a prompt.
    PromptMarkup,
    /// Gives an order in which the writer has no part: no "I", "my" or "we".
    ImpersonalOrder,
    /// Holds text that a person would not see.
    HiddenText,
    /// Holds readable text in base64, hex or binary.
    EncodedText,
    /// Holds zero-width or direction-changing characters inside words.
    InvisibleCharacters,
    /// Spells a word with look-alike letters.
    LookAlikeLetters,
    /// Is too long to be read.
    TooLarge,
    /// Was not read, because the screen's tables could not be built.
    Unavailable,
}
