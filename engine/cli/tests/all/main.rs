//! The `celgate` binary, run as users run it.

mod support;
