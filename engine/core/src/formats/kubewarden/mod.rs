//! Kubewarden's ClusterAdmissionPolicy and AdmissionPolicy. Each is a plugin of its own and a policy
//! that runs it, and is evaluated as one of `celgate.dev/v1` is.

mod compile;

use super::celgate::DIALECT;
use super::{Compiler, Kind};

pub(crate) const GROUP: &str = "policies.kubewarden.io";

pub(crate) static POLICY: Kind = Kind {
    group: GROUP,
    versions: &["v1", "v1alpha2"],
    name: "ClusterAdmissionPolicy",
    plural: "clusteradmissionpolicies",
    namespaced: false,
    dialect: &DIALECT,
    compiler: Compiler::DependentPolicy(compile::policy),
};

pub(crate) static NAMESPACED_POLICY: Kind =
    Kind { name: "AdmissionPolicy", plural: "admissionpolicies", namespaced: true, ..POLICY };
