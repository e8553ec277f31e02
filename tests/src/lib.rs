//! End-to-end tests against real agents and editors.
