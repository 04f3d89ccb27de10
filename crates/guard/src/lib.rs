//! ToolGuard: decides each tool call and makes its Permit.
