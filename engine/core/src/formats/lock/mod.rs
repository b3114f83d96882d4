//! ResourceLocks: objects and patches that must stay as they are. A lock compiles to a policy with
//! a native check, and the operator's controller uses the same types to repair drift.
//!
//! ```text
//! Lock -> Hold (a resource or a patch) + its sources -> Demand + an object -> drift | Repair
//! request -> prevent -> the drift that the request would add
//! ```

mod compile;
mod demand;
mod dialect;
mod prevent;
mod recipe;
pub(crate) mod spec;
mod template;

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

pub use self::demand::{Demand, Repair};
use self::dialect::DIALECT;
pub use self::prevent::COLLECTORS;
use self::recipe::Recipe;
use self::spec::Enforcement;
use super::{CompileContext, Compiler, Kind, celgate};
use crate::document::{Diagnostic, Manifest, Severity};
use crate::lookup::Plugins;
use crate::patch::{JsonPath, PatchType};
use crate::policy::{Actions, Expressions, FailurePolicy, Params, Policy, Target};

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
    pub(crate) holds: Vec<Hold>,
}

/// One of a lock's resources or patches.
#[derive(Clone)]
pub struct Hold {
    pub(crate) id: Option<String>,
    pub(crate) target: Reference,
    pub(crate) sources: Vec<(Reference, Option<JsonPath>)>,
    pub(crate) content: Content,
}

#[derive(Clone)]
pub(crate) enum Content {
    Fixed(Arc<Demand>),
    Computed(PatchType, Arc<Recipe>),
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
        let is_sound = diagnostics.iter().all(|it| it.severity != Severity::Error);
        (lock.filter(|_| is_sound), diagnostics)
    }

    /// The lock as a policy, which denies requests that would add drift.
    pub(crate) fn into_policy(self) -> Policy {
        Policy {
            manifest: self.manifest.clone(),
            name: self.manifest.name().to_owned(),
            rule: None,
            dialect: &DIALECT,
            target: Target::Native(Box::new(self)),
            expressions: Expressions::default(),
            params: Params::None,
            plugins: Plugins::default(),
            failure_policy: FailurePolicy::Fail,
            allows_existing_violations: false,
            actions: Actions::DENY,
            is_audit_only: false,
            compile_error: None,
        }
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

    /// Its resources, and then its patches.
    pub fn holds(&self) -> &[Hold] {
        &self.holds
    }

    /// The same lock, with these in place of its own.
    pub fn with_holds(&self, holds: Vec<Hold>) -> Lock {
        Lock { holds, ..self.clone() }
    }

    fn user_in(&self, namespace: &str) -> String {
        format!("system:serviceaccount:{namespace}:{}", self.account)
    }
}

impl Hold {
    /// A patch's `id`; `None` for a resource.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The object that it holds.
    pub fn target(&self) -> &Reference {
        &self.target
    }

    /// The objects that it is computed from.
    pub fn sources(&self) -> impl Iterator<Item = &Reference> {
        self.sources.iter().map(|(source, _)| source)
    }

    /// Whether any part of its patch, even a key, may come from a Secret.
    pub fn reads_secret(&self) -> bool {
        self.sources().any(Reference::is_secret)
    }

    /// What it demands, given the objects that [`Hold::sources`] names. No error quotes a Secret.
    pub fn demand(&self, sources: &[&Value]) -> Result<Arc<Demand>, String> {
        let (patch_type, recipe) = match &self.content {
            Content::Fixed(demand) => return Ok(Arc::clone(demand)),
            Content::Computed(patch_type, recipe) => (*patch_type, recipe),
        };
        let mut parts = Vec::new();
        for ((source, path), object) in self.sources.iter().zip(sources) {
            parts.push(match path {
                Some(path) => path.first(object).ok_or(format!("{source} has no {path}"))?,
                None => object,
            });
        }
        let demand =
            recipe.run(&parts).and_then(|patch| Demand::of_patch(&self.target, patch_type, patch));
        demand.map(Arc::new).map_err(|cause| match self.reads_secret() {
            true => "it gives no valid patch, for a cause that could show a Secret".to_owned(),
            false => cause,
        })
    }

    /// The same, with the [`Demand::body`] that was computed elsewhere in place of its sources.
    pub fn with_patch(&self, patch: Value) -> Result<Hold, String> {
        let Content::Computed(patch_type, _) = self.content else { return Ok(self.clone()) };
        let content = Content::Fixed(Arc::new(Demand::of_patch(&self.target, patch_type, patch)?));
        Ok(Hold { content, ..self.clone() })
    }

    /// The subresources through which what it holds can be changed.
    pub fn subresources(&self) -> Vec<&'static str> {
        let may_hold_replicas = match &self.content {
            Content::Fixed(demand) => demand.may_hold_replicas(),
            Content::Computed(..) => true,
        };
        match (self.target.api_version.as_str(), self.target.kind.as_str()) {
            ("v1", "Pod") => vec!["ephemeralcontainers", "resize"],
            _ if may_hold_replicas => vec!["scale"],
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
