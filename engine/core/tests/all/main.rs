//! The library, through its public API.

mod admission_policy;
mod cleanup;
mod cluster;
mod cluster_policy;
mod embedding;
mod exceptions;
mod fields;
mod formats;
mod gatekeeper;
mod kubewarden;
mod later_versions;
mod layers;
mod lint;
mod loading;
mod locks;
mod matching;
mod mutation;
mod placeholders;
mod plugins;
mod quirks;
mod reviews;
mod secrets;
mod support;
mod undecodable;
mod unknown;
mod verdicts;
