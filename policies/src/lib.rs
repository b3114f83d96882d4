//! The policy packs that are built into celgate. Load one with `EngineBuilder::pack`.

/// A named set of policies.
#[derive(Debug)]
#[non_exhaustive]
pub struct Pack {
    /// Such as `pod-security/baseline`.
    pub name: &'static str,
    /// Each policy's path and YAML.
    pub policies: &'static [(&'static str, &'static str)],
}

/// All packs, in order of name.
pub static PACKS: &[Pack] = include!(concat!(env!("OUT_DIR"), "/packs.rs"));
