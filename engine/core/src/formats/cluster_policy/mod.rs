//! Kyverno's ClusterPolicy and Policy, and their PolicyException.
//!
//! ```text
//! spec -> syntax -> translate -> CEL with a source map -> a policy for each rule
//!                -> celgate convert
//! ```
//!
//! `translate` keeps each of Kyverno's coercions, and no user sees its CEL.

mod body;
mod compile;
mod dialect;
mod exception;
mod images;
pub(crate) mod pod_security;
mod programs;
mod scope;
pub(crate) mod selection;
pub(crate) mod spec;
pub(crate) mod syntax;
mod translate;

pub(crate) use self::compile::controller_names;
use self::dialect::DIALECT;
pub(crate) use self::translate::{RuleValues, TestValues};
use super::{Compiler, Kind};

pub(crate) const GROUP: &str = "kyverno.io";
const VERSIONS: &[&str] = &["v1", "v2beta1"];

pub(crate) static POLICY: Kind = Kind {
    group: GROUP,
    versions: VERSIONS,
    name: "ClusterPolicy",
    plural: "clusterpolicies",
    namespaced: false,
    dialect: &DIALECT,
    compiler: Compiler::Policy(compile::policies),
};

pub(crate) static NAMESPACED_POLICY: Kind = Kind {
    group: GROUP,
    versions: VERSIONS,
    name: "Policy",
    plural: "policies",
    namespaced: true,
    dialect: &DIALECT,
    compiler: Compiler::Policy(compile::policies),
};

pub(crate) static EXCEPTION: Kind = Kind {
    group: GROUP,
    versions: &["v2", "v2beta1", "v2alpha1"],
    name: "PolicyException",
    plural: "policyexceptions",
    namespaced: true,
    dialect: &DIALECT,
    compiler: Compiler::Exception(exception::compile),
};
