//! The policy formats, a folder each. A format has its [`Kind`]s, its spec types, a compiler for
//! each kind, and one [`Dialect`](crate::policy::Dialect). `common` has what several of them share.
//!
//! A compiler refuses what the format's own engine refuses. It goes on after an error, so that one
//! run reports them all.

pub(crate) mod celgate;
pub(crate) mod cluster_policy;
pub(crate) mod common;
pub(crate) mod gatekeeper;
mod kind;
pub(crate) mod kubernetes;
pub(crate) mod kubewarden;
pub(crate) mod kyverno;
pub(crate) mod lock;

pub(crate) use self::common::{CompileContext, Environments};
pub(crate) use self::kind::{
    CompileBinding, CompileException, CompilePolicies, CompiledException, Compiler,
};
pub use self::kind::{Kind, Role};
