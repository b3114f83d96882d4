//! Kyverno's ValidatingPolicy, MutatingPolicy and ImageValidatingPolicy, namespaced too, and
//! PolicyException. Our own format extends them, so their spec types are in `common`.

mod compile;
mod dialect;

pub(super) use self::compile::library;
pub(super) use self::dialect::violation;
use self::dialect::{DIALECT, IMAGE_DIALECT, MUTATING_DIALECT};
use super::common::PolicyScope;
use super::{Compiler, Kind};

pub(crate) const GROUP: &str = "policies.kyverno.io";
const VERSIONS: &[&str] = &["v1", "v1beta1", "v1alpha1"];

pub(crate) static POLICY: Kind = Kind {
    group: GROUP,
    versions: VERSIONS,
    name: "ValidatingPolicy",
    plural: "validatingpolicies",
    namespaced: false,
    dialect: &DIALECT,
    compiler: Compiler::Policy(compile::cluster_scoped_policy),
};

pub(crate) static NAMESPACED_POLICY: Kind = Kind {
    group: GROUP,
    versions: VERSIONS,
    name: "NamespacedValidatingPolicy",
    plural: "namespacedvalidatingpolicies",
    namespaced: true,
    dialect: &DIALECT,
    compiler: Compiler::Policy(compile::namespaced_policy),
};

pub(crate) static MUTATING_POLICY: Kind = Kind {
    name: "MutatingPolicy",
    plural: "mutatingpolicies",
    dialect: &MUTATING_DIALECT,
    compiler: Compiler::Policy(|context, environments| {
        compile::mutating_policy(context, environments, PolicyScope::Cluster)
    }),
    ..POLICY
};

pub(crate) static NAMESPACED_MUTATING_POLICY: Kind = Kind {
    versions: &["v1", "v1beta1"],
    name: "NamespacedMutatingPolicy",
    plural: "namespacedmutatingpolicies",
    dialect: &MUTATING_DIALECT,
    compiler: Compiler::Policy(|context, environments| {
        compile::mutating_policy(context, environments, PolicyScope::Namespaced)
    }),
    ..NAMESPACED_POLICY
};

pub(crate) static IMAGE_POLICY: Kind = Kind {
    name: "ImageValidatingPolicy",
    plural: "imagevalidatingpolicies",
    dialect: &IMAGE_DIALECT,
    compiler: Compiler::Policy(|context, environments| {
        compile::image_policy(context, environments, PolicyScope::Cluster)
    }),
    ..POLICY
};

pub(crate) static NAMESPACED_IMAGE_POLICY: Kind = Kind {
    versions: &["v1", "v1beta1"],
    name: "NamespacedImageValidatingPolicy",
    plural: "namespacedimagevalidatingpolicies",
    dialect: &IMAGE_DIALECT,
    compiler: Compiler::Policy(|context, environments| {
        compile::image_policy(context, environments, PolicyScope::Namespaced)
    }),
    ..NAMESPACED_POLICY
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
