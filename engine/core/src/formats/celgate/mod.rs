//! Our own ValidatingPolicy, MutatingPolicy, PolicyException and Plugin: Kyverno's fields and a few
//! more, evaluated as strictly as Kubernetes would.

mod compile;
mod dialect;
pub(crate) mod plugin;
pub(crate) mod spec;

pub(crate) use self::compile::{MUTATING_SYNTAX, SYNTAX};
pub(super) use self::dialect::is_own_configuration;
pub(super) use self::dialect::{DIALECT, MUTATING_DIALECT};
use super::{Compiler, Kind};

pub(crate) const GROUP: &str = "celgate.dev";
pub(super) const VERSIONS: &[&str] = &["v1"];

pub(crate) static POLICY: Kind = Kind {
    group: GROUP,
    versions: VERSIONS,
    name: "ValidatingPolicy",
    plural: "validatingpolicies",
    namespaced: false,
    dialect: &DIALECT,
    compiler: Compiler::Policy(compile::policy),
};

pub(crate) static MUTATING_POLICY: Kind = Kind {
    name: "MutatingPolicy",
    plural: "mutatingpolicies",
    dialect: &MUTATING_DIALECT,
    compiler: Compiler::Policy(compile::mutating_policy),
    ..POLICY
};

pub(crate) static EXCEPTION: Kind = Kind {
    group: GROUP,
    versions: VERSIONS,
    name: "PolicyException",
    plural: "policyexceptions",
    namespaced: true,
    dialect: &DIALECT,
    compiler: Compiler::Exception(compile::exception),
};

pub(crate) static PLUGIN: Kind = Kind {
    group: GROUP,
    versions: VERSIONS,
    name: "Plugin",
    plural: "plugins",
    namespaced: false,
    dialect: &DIALECT,
    compiler: Compiler::Plugin(plugin::plugin),
};
