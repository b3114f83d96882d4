//! The `celgate` binary, run as users run it.

mod audit;
mod check;
mod html;
mod lint;
mod output;
mod packs;
mod replay;
mod replay_locks;
mod review_and_eval;
mod support;
mod test_command;
mod tutorial;
