use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why a call was allowed or not. A denial lists every reason that applies, in this order.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Reason {
    PolicyAllow,
    /// No such tool is registered.
    ToolManifestMissing,
    ToolIdMismatch,
    ToolVersionMismatch,
    /// The tool is not the one that was reviewed.
    ToolDefinitionDrift,
    /// A kill switch is on.
    ToolDisabled,
    /// The token or the manifest does not let this caller use this tool.
    ToolNotAllowlisted,
    ToolPurposeDenied,
    ToolResourceTypeDenied,
    /// The arguments name something that the grant does not.
    ToolResourceMismatch,
    /// The user, a workload or a delegation lacks the scope.
    ToolScopeIntersectionMissing,
    ToolScopeManifestDrift,
    ToolRiskManifestDrift,
    ToolSideEffectNotApproved,
    InvalidArguments,
    /// The envelope was signed for another call.
    ToolPayloadMismatch,
    ToolRiskCeilingExceeded,
    ToolClearanceExceeded,
    /// The task has read data that the tool's destination may not receive.
    ToolDestinationDenied,
    ToolPolicyDenied,
    /// The API key, user, signing key or run has been revoked.
    AuthorityRevoked,
    /// An approval is forged, expired, withdrawn, the proposer's own, or for another call.
    ApprovalInvalid,
    /// The policy has changed since the approval.
    ApprovalStale,
    ToolTokenReplayed,
    ToolTaskEnded,
    ToolBudgetExhausted,
    /// The server of a third party's tool did not answer.
    ToolUnavailable,
    /// Switches, policy or the audit could not be reached, so nothing runs.
    GuardUnavailable,
}
