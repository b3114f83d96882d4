//! The `celgate` binary, run as users run it.

mod packs;
mod support;
mod test_command;
mod tutorial;
