//! Kubernetes' ValidatingAdmissionPolicy and its Binding.

mod compile;
mod dialect;
mod spec;
mod validation;

pub(super) use self::compile::message;
use self::dialect::DIALECT;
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
