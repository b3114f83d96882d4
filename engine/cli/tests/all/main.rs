//! The `celgate` binary, run as users run it.

#[cfg(feature = "cluster")]
mod audit;
mod baseline;
mod check;
mod ci_formats;
mod cluster_policy;
mod config;
mod features;
#[cfg(unix)]
mod folders;
#[cfg(feature = "rego")]
mod gatekeeper;
mod html;
mod large_input;
mod layers;
mod links;
mod lint;
mod mutate;
mod output;
mod packs;
mod replay;
mod replay_locks;
mod repository;
mod review_and_eval;
mod support;
mod test_command;
mod tutorial;
