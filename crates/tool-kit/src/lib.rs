//! Write a tool: a guarded MCP server.
