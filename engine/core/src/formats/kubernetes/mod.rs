//! Kubernetes' ValidatingAdmissionPolicy and MutatingAdmissionPolicy, and their Bindings.

mod compile;
mod dialect;
mod mutating;
mod spec;
mod validation;

pub(super) use self::compile::message;
use self::dialect::{DIALECT, MUTATING_DIALECT};
pub(super) use self::dialect::{expression_error, false_condition};
use super::{Compiler, Kind};

pub(crate) const GROUP: &str = "admissionregistration.k8s.io";
const VERSIONS: &[&str] = &["v1", "v1beta1", "v1alpha1"];

pub(crate) static POLICY: Kind = Kind {
    group: GROUP,
    versions: VERSIONS,
    name: "ValidatingAdmissionPolicy",
    plural: "validatingadmissionpolicies",
    namespaced: false,
    dialect: &DIALECT,
    compiler: Compiler::Policy(compile::policy),
};

pub(crate) static BINDING: Kind = Kind {
    group: GROUP,
    versions: VERSIONS,
    name: "ValidatingAdmissionPolicyBinding",
    plural: "validatingadmissionpolicybindings",
    namespaced: false,
    dialect: &DIALECT,
    compiler: Compiler::Binding(compile::binding),
};

pub(crate) static MUTATING_POLICY: Kind = Kind {
    name: "MutatingAdmissionPolicy",
    plural: "mutatingadmissionpolicies",
    dialect: &MUTATING_DIALECT,
    compiler: Compiler::Policy(mutating::policy),
    ..POLICY
};

pub(crate) static MUTATING_BINDING: Kind = Kind {
    name: "MutatingAdmissionPolicyBinding",
    plural: "mutatingadmissionpolicybindings",
    dialect: &MUTATING_DIALECT,
    compiler: Compiler::Binding(mutating::binding),
    ..BINDING
};
