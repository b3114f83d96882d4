//! Gatekeeper's ConstraintTemplates, constraints, mutators and ExpansionTemplates.
//!
//! ```text
//! ConstraintTemplate, ExpansionTemplate, Config, SyncSet -> Shared
//! Shared + a constraint -> a validating policy, in CEL or Rego
//! Shared + a mutator    -> a mutating policy, in generated CEL
//! ```

mod config;
mod constraint;
mod dialect;
mod expansion;
mod inventory;
mod matching;
mod mutator;
mod native_validation;
mod parameters;
mod template;

use self::config::Config;
use self::dialect::{DIALECT, MUTATING_DIALECT};
pub(crate) use self::native_validation::is_built_in_variable;
use self::template::Template;
pub(crate) use self::template::{validation_paths, warn_if_unused};
use super::{Compiler, Kind};
use crate::policy::Expansion;

const VERSIONS: &[&str] = &["v1", "v1beta1", "v1alpha1"];

/// What an engine's constraints and mutators take from its other documents.
#[derive(Default)]
pub(crate) struct Shared {
    templates: Vec<Template>,
    config: Config,
    pub(crate) expansions: Vec<Expansion>,
    /// Set in a test that `gator verify` would run.
    pub(crate) suite: Option<SuiteSettings>,
}

#[derive(Clone, Default)]
pub(crate) struct SuiteSettings {
    /// The API versions and kinds of its cases' inventories.
    pub(crate) inventory: Vec<(String, String)>,
}

pub(crate) static TEMPLATE: Kind = Kind {
    group: "templates.gatekeeper.sh",
    versions: VERSIONS,
    name: "ConstraintTemplate",
    plural: "constrainttemplates",
    namespaced: false,
    dialect: &DIALECT,
    compiler: Compiler::Shared(template::compile),
};

/// Each template adds a kind to this group.
pub(crate) static CONSTRAINT: Kind = Kind {
    group: "constraints.gatekeeper.sh",
    versions: &["v1beta1", "v1", "v1alpha1"],
    name: Kind::ANY,
    plural: Kind::ANY,
    compiler: Compiler::DependentPolicy(constraint::compile),
    ..TEMPLATE
};

pub(crate) static EXPANSION: Kind = Kind {
    group: "expansion.gatekeeper.sh",
    versions: &["v1beta1", "v1alpha1"],
    name: "ExpansionTemplate",
    plural: "expansiontemplate",
    compiler: Compiler::Shared(expansion::compile),
    ..TEMPLATE
};

pub(crate) static CONFIG: Kind = Kind {
    group: "config.gatekeeper.sh",
    versions: &["v1alpha1"],
    name: "Config",
    plural: "configs",
    namespaced: true,
    dialect: &DIALECT,
    compiler: Compiler::Shared(config::config),
};

pub(crate) static SYNC_SET: Kind = Kind {
    group: "syncset.gatekeeper.sh",
    name: "SyncSet",
    plural: "syncsets",
    namespaced: false,
    compiler: Compiler::Shared(config::sync_set),
    ..CONFIG
};

pub(crate) static ASSIGN: Kind = Kind {
    group: "mutations.gatekeeper.sh",
    versions: VERSIONS,
    name: "Assign",
    plural: "assign",
    namespaced: false,
    dialect: &MUTATING_DIALECT,
    compiler: Compiler::DependentPolicy(mutator::compile),
};

pub(crate) static ASSIGN_IMAGE: Kind =
    Kind { versions: &["v1alpha1"], name: "AssignImage", plural: "assignimage", ..ASSIGN };

pub(crate) static ASSIGN_METADATA: Kind =
    Kind { name: "AssignMetadata", plural: "assignmetadata", ..ASSIGN };

pub(crate) static MODIFY_SET: Kind = Kind { name: "ModifySet", plural: "modifyset", ..ASSIGN };
