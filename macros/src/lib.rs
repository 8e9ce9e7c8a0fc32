//! The macros of falx.
