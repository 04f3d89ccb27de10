//! Write an agent: planner loop, A2A server and client, tool client.
