//! ResourceLocks: objects and patches that must stay as they are. A lock compiles to a policy with
//! a native check, and the operator's controller uses the same types to repair drift.
//!
//! ```text
//! Lock -> LockEntry (a resource or a patch) + its sources -> DesiredState + an object -> drift | Repair
//! request -> admission -> the drift that the request would add
//! ```

mod admission;
mod compile;
mod desired_state;
mod dialect;
mod error;
mod patch_source;
pub(crate) mod spec;
mod template;

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

pub use self::admission::COLLECTORS;
pub use self::desired_state::{DesiredState, Repair};
use self::dialect::DIALECT;
pub use self::error::{EntryError, TemplateError};
use self::patch_source::PatchSource;
use self::spec::Enforcement;
use super::{CompileContext, Compiler, Kind, celgate};
use crate::document::{Diagnostic, Manifest, Severity};
use crate::patch::{JsonPath, PatchError, PatchType};
use crate::policy::{Policy, Target};

pub(crate) static LOCK: Kind = Kind {
    group: celgate::GROUP,
    versions: celgate::VERSIONS,
    name: "ResourceLock",
    plural: "resourcelocks",
    namespaced: true,
    dialect: &DIALECT,
    compiler: Compiler::Lock(|context| compile::lock(context).map(Lock::into_policy)),
};

/// A compiled ResourceLock. It is cheap to clone.
#[derive(Clone)]
pub struct Lock {
    manifest: Manifest,
    pub(crate) account: String,
    pub(crate) enforcement: Option<Enforcement>,
    pub(crate) entries: Vec<LockEntry>,
}

/// One of a lock's resources or patches.
#[derive(Clone)]
pub struct LockEntry {
    pub(crate) id: Option<String>,
    pub(crate) target: Reference,
    pub(crate) sources: Vec<(Reference, Option<JsonPath>)>,
    pub(crate) content: Content,
}

/// A resource, or a patch with no sources, is fixed. Any other patch is computed on each use.
#[derive(Clone)]
pub(crate) enum Content {
    Fixed(Arc<DesiredState>),
    Computed(PatchType, Arc<PatchSource>),
}

/// An object that a lock names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "Kubernetes' own names")]
pub struct Reference {
    pub api_version: String,
    pub kind: String,
    /// As written, or else the lock's. It means nothing for a cluster-scoped kind.
    pub namespace: String,
    pub name: String,
}

impl Lock {
    /// Compiles a document. Gives the lock unless there is an error, and all errors and warnings.
    pub fn compile(manifest: &Manifest) -> (Option<Lock>, Vec<Diagnostic>) {
        let mut diagnostics = Vec::new();
        let lock = compile::lock(&mut CompileContext::new(manifest, &mut diagnostics));
        let is_valid = diagnostics.iter().all(|it| it.severity != Severity::Error);
        (lock.filter(|_| is_valid), diagnostics)
    }

    /// The lock as a policy, which denies requests that would add drift.
    pub(crate) fn into_policy(self) -> Policy {
        Policy::new(&self.manifest.clone(), &DIALECT, Target::Native(Box::new(self)))
    }

    /// The user name of its ServiceAccount.
    pub fn user(&self) -> String {
        self.user_in(self.manifest.namespace())
    }

    /// Whether drift is to be refused at admission.
    pub fn prevents(&self) -> bool {
        self.enforcement != Some(Enforcement::Repair)
    }

    /// Whether drift is to be undone.
    pub fn repairs(&self) -> bool {
        self.enforcement != Some(Enforcement::Prevent)
    }

    /// The lock's resources, and then its patches.
    pub fn entries(&self) -> &[LockEntry] {
        &self.entries
    }

    /// This lock with other entries.
    pub fn with_entries(&self, entries: Vec<LockEntry>) -> Lock {
        Lock { entries, ..self.clone() }
    }

    fn user_in(&self, namespace: &str) -> String {
        format!("system:serviceaccount:{namespace}:{}", self.account)
    }
}

impl LockEntry {
    /// A patch's `id`; `None` for a resource.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The object that is locked.
    pub fn target(&self) -> &Reference {
        &self.target
    }

    /// The objects that a patch is computed from.
    pub fn sources(&self) -> impl Iterator<Item = &Reference> {
        self.sources.iter().map(|(source, _)| source)
    }

    /// Whether any part of the patch, even a key, may come from a Secret.
    pub fn reads_secret(&self) -> bool {
        self.sources().any(Reference::is_secret)
    }

    /// The state that the entry requires, given the objects that [`LockEntry::sources`] names. No error quotes a Secret.
    pub fn desired_state(&self, sources: &[&Value]) -> Result<Arc<DesiredState>, EntryError> {
        let (patch_type, patch_source) = match &self.content {
            Content::Fixed(desired) => return Ok(Arc::clone(desired)),
            Content::Computed(patch_type, patch_source) => (*patch_type, patch_source),
        };
        let mut parts = Vec::new();
        for ((reference, path), object) in self.sources.iter().zip(sources) {
            parts.push(match path {
                Some(path) => path.first(object).ok_or_else(|| EntryError::MissingSourceField {
                    object: reference.clone(),
                    path: path.to_string(),
                })?,
                None => object,
            });
        }
        let desired = patch_source
            .run(&parts)
            .and_then(|patch| Ok(DesiredState::of_patch(&self.target, patch_type, patch)?));
        desired
            .map(Arc::new)
            .map_err(|error| if self.reads_secret() { EntryError::Redacted } else { error })
    }

    /// This entry with a patch that was computed elsewhere, as [`DesiredState::body`] gives it. The
    /// webhook needs that, since it may not read the sources itself.
    pub fn with_computed_patch(&self, patch: Value) -> Result<LockEntry, PatchError> {
        let Content::Computed(patch_type, _) = self.content else { return Ok(self.clone()) };
        let desired = DesiredState::of_patch(&self.target, patch_type, patch)?;
        Ok(LockEntry { content: Content::Fixed(Arc::new(desired)), ..self.clone() })
    }

    /// The subresources through which the locked fields can be changed.
    pub fn subresources(&self) -> Vec<&'static str> {
        let may_set_replicas = match &self.content {
            Content::Fixed(desired) => desired.may_set_replicas(),
            Content::Computed(..) => true,
        };
        match (self.target.api_version.as_str(), self.target.kind.as_str()) {
            ("v1", "Pod") => vec!["ephemeralcontainers", "resize"],
            _ if may_set_replicas => vec!["scale"],
            _ => Vec::new(),
        }
    }
}

impl Reference {
    /// Whether it is a Secret.
    pub fn is_secret(&self) -> bool {
        self.api_version == "v1" && self.kind == "Secret"
    }
}

/// Such as `ConfigMap 'settings'`.
impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} '{}'", self.kind, self.name)
    }
}
