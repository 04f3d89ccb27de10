"""The review console, in a real Chromium."""
