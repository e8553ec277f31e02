//! The wire types that the editor extensions use.
