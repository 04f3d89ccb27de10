//! The instruction screen.
