//! A kind of document that celgate runs.

use celgate_cel::Path;

use super::common::spec::exception::PolicyRef;
use super::{CompileContext, Environments};
use crate::lookup::LoadedPlugin;
use crate::policy::{Binding, Dialect, Exception, Policy};

/// A kind of document that celgate runs, as a cluster serves it.
pub struct Kind {
    /// Such as `celgate.dev`.
    pub group: &'static str,
    /// The versions that are read, the preferred one first.
    pub versions: &'static [&'static str],
    /// Such as `ValidatingPolicy`.
    pub name: &'static str,
    /// Such as `validatingpolicies`.
    pub plural: &'static str,
    /// Whether its objects are in namespaces.
    pub namespaced: bool,
    pub(crate) dialect: &'static Dialect,
    pub(crate) compiler: Compiler,
}

/// What the documents of a [`Kind`] are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is named after its kinds")]
pub enum Role {
    Policy,
    Binding,
    Exception,
    Plugin,
    Lock,
    /// A document that policies build on, such as a ConstraintTemplate.
    Shared,
}

/// Compiles a document of a [`Kind`]. Errors and warnings go to the [`CompileContext`].
#[derive(Clone, Copy)]
pub(crate) enum Compiler {
    /// The policies of an invalid document stay in force, as errors for the requests they match.
    Policy(CompilePolicies),
    /// For policies that take something from outside their document, and so are compiled each time.
    DependentPolicy(CompilePolicies),
    /// These run before any policy is compiled.
    Shared(fn(&mut CompileContext<'_>, &mut Environments)),
    Binding(CompileBinding),
    Exception(CompileException),
    Plugin(fn(&mut CompileContext<'_>, &Environments) -> Option<LoadedPlugin>),
    /// Locks are evaluated last, and no exception applies to them. An invalid lock is left out.
    Lock(fn(&mut CompileContext<'_>) -> Option<Policy>),
}

pub(crate) type CompilePolicies = fn(&mut CompileContext<'_>, &Environments) -> Vec<Policy>;

/// Gives the policy that the binding names, and the binding.
pub(crate) type CompileBinding = fn(&mut CompileContext<'_>) -> Option<(PolicyRef, Binding)>;

pub(crate) type CompileException =
    fn(&mut CompileContext<'_>, &Environments) -> Option<CompiledException>;

pub(crate) struct CompiledException {
    pub(crate) exception: Exception,
    pub(crate) policy_refs: Vec<PolicyRef>,
    /// Where the document has the reference at an index.
    pub(crate) ref_path: fn(usize) -> Path,
    /// Whether it can exempt requests from a policy of this dialect.
    pub(crate) can_exempt: fn(&Dialect) -> bool,
}

impl Kind {
    /// The name and plural of the one entry that stands for every kind of its group.
    pub const ANY: &'static str = "*";

    /// Whether the documents of this group and kind are its own.
    pub fn is(&self, group: &str, name: &str) -> bool {
        self.group == group && (self.name == name || self.name == Kind::ANY)
    }

    /// What its documents are for.
    pub fn role(&self) -> Role {
        match self.compiler {
            Compiler::Policy(_) | Compiler::DependentPolicy(_) => Role::Policy,
            Compiler::Shared(_) => Role::Shared,
            Compiler::Binding(_) => Role::Binding,
            Compiler::Exception(_) => Role::Exception,
            Compiler::Plugin(_) => Role::Plugin,
            Compiler::Lock(_) => Role::Lock,
        }
    }

    /// Whether its documents are for nothing but mutation.
    pub fn mutates(&self) -> bool {
        self.dialect.mutation.is_some()
    }

    /// Whether the API server enforces its stored documents itself, so that celgate must not.
    pub fn runs_in_api_server(&self) -> bool {
        self.dialect.runs_in_api_server
    }
}
