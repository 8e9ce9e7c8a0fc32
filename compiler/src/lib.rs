//! The compiler of falx.
