//! `belay mcp`.
