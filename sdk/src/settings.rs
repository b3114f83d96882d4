//! The settings that a policy passes to a check.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// A check's `settings`. They are read when the policy loads, so a missing, mistyped or unknown
/// field is reported then, not at the first request.
pub trait Settings: DeserializeOwned {
    /// Refuses settings that have the right shape but make no sense.
    fn validate(&self) -> Result<()> {
        Ok(())
    }
}

/// The settings of a check that takes none.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct NoSettings {}

impl Settings for NoSettings {}

pub(crate) fn validate<S: Settings>(json: &str) -> Result<()> {
    let mut unknown = None;
    let mut note = |path: serde_ignored::Path<'_>| {
        unknown.get_or_insert_with(|| path.to_string());
    };
    // Going through a tree keeps lines and columns out of errors. They would refer to generated
    // JSON, which the policy's author never saw.
    let tree: serde_json::Value = serde_json::from_str(json)?;
    let settings: Result<S, _> =
        serde_path_to_error::deserialize(serde_ignored::Deserializer::new(tree, &mut note));
    match unknown {
        Some(path) => Err(Error::new(format!("unknown field `{path}`"))),
        None => settings?.validate(),
    }
}
