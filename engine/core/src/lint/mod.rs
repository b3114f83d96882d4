//! Static analysis of policies: finds mistakes by checking each expression against the schemas of
//! the kinds that its policy matches. No request is evaluated.
//!
//! ```
//! use celgate::{Engine, Source, State};
//!
//! let policy = "
//!   apiVersion: celgate.dev/v1
//!   kind: ValidatingPolicy
//!   metadata: {name: own-network}
//!   spec:
//!     matchConstraints:
//!       resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
//!     validations: [{expression: '!object.spec.?hostNetwrk.orValue(false)'}]
//! ";
//! let engine = Engine::builder().source(Source::new("policy.yaml", policy)).build_leniently();
//! let report = engine.lint(&State::default());
//! assert_eq!(report.findings[0].check, "unknown-field");
//! assert_eq!(report.findings[0].diagnostic.help.as_deref(), Some("did you mean `hostNetwork`?"));
//! ```

// The method is abstract interpretation: an expression is run on schema paths in place of real
// values. `object.spec.containers + object.spec.initContainers` evaluates to "a list whose items
// are `spec.containers[]` or `spec.initContainers[]`". A type checker would see only a list of
// `Container`, and so could not notice that `spec.ephemeralContainers[]` is missing.
//
// 1. `request_shape` lists each combination of resource, subresource and operation that the policy
//    matches.
// 2. `interpreter` runs the policy's expressions once for each shape, on `abstract_value`s. It
//    writes the fields that are read, and the possible findings, to an `access_log`.
// 3. `policy` merges the logs of all shapes, and keeps the findings that no guard and no other
//    shape has ruled out.
// 4. `blind_spots` and `bypass` look for ways to evade the policy, given the fields that it reads.
//    They use `simulator` to drop the harmless ones.
//
// `cluster` checks which requests reach the policy in a cluster, and `exceptions` whom they exempt.
// `resources` and `documents` hold the checks that need no expression, and `documents` applies the
// annotations that silence findings.

mod abstract_value;
mod access_log;
mod blind_spots;
mod bypass;
mod check;
mod cluster;
mod documents;
mod exceptions;
mod interpreter;
mod mutations;
mod policy;
mod request_shape;
mod resources;
mod simulator;

use celgate_cel::Path;

use self::check::Check;
#[doc(hidden)]
pub use self::check::describe_check;
use crate::apiserver::State;
use crate::document::{Diagnostic, Location, Manifest, Severity};
use crate::engine::Engine;
use crate::lookup::Cluster;
use crate::policy::{BoundPolicy, Policy, Target};
use crate::schema::{ObjectStage, SchemaIndex, ServedResource};

/// What [`Engine::lint`] found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Sorted by file and line.
    pub findings: Vec<Finding>,
    /// What could not be checked, such as a kind without its CRD.
    pub notes: Vec<String>,
    /// Input that could not be read as a document.
    pub faults: Vec<Diagnostic>,
}

/// One mistake, or likely mistake.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The name of the check, such as `unknown-field` or `blind-spot`.
    pub check: &'static str,
    /// The index of its document in [`Engine::documents`].
    pub document: usize,
    /// What is wrong, where, and what to try.
    pub diagnostic: Diagnostic,
    /// The path of the expression that has the mistake, such as `spec.validations[0].expression`.
    pub expression: Option<String>,
    /// For a blind spot, the paths that the rule does not read.
    pub unread: Vec<String>,
    /// For a blind spot, the subtrees that have no schema and so may hold the field too.
    pub schemaless: Vec<String>,
    /// The key of the narrowest annotation that silences this finding.
    pub annotation: Option<String>,
    /// If an annotation silences this finding, the reason that the annotation gives.
    pub silenced: Option<String>,
}

/// The state that all checks share.
struct Linter<'e> {
    /// The built-in resources, and those of the known CRDs.
    served: Vec<ServedResource<'e>>,
    schemas: SchemaIndex,
    notes: Vec<String>,
}

/// A [`Finding`] before its document's silencing annotations are applied.
#[derive(Clone)]
struct RawFinding {
    check: Check,
    /// The field, variable or subresource at fault. It becomes the suffix of the annotation's key.
    subject: String,
    diagnostic: Diagnostic,
    expression: Option<String>,
    unread: Vec<String>,
    schemaless: Vec<String>,
}

impl Engine {
    /// Checks the policies against the built-in kinds and the CRDs in `state`. The documents that
    /// [`build_leniently`](crate::EngineBuilder::build_leniently) refused are findings too.
    pub fn lint(&self, state: &State) -> Report {
        let mut linter = Linter {
            served: state.kinds().served(),
            schemas: SchemaIndex::default(),
            notes: Vec::new(),
        };
        let mut raw_findings = Vec::from_iter(self.documents().iter().map(|document| {
            documents::check(document, self.policy_of(&document.manifest), state.now())
        }));
        for bound in self.policies.with_expressions() {
            linter.schemas.stage = match &bound.policy.target {
                _ if !bound.policy.mutates() => ObjectStage::Validating,
                Target::Requests { controllers, .. } if !controllers.is_empty() => {
                    ObjectStage::Template
                }
                _ => ObjectStage::Mutating,
            };
            for (manifest, finding) in linter.check_policy(bound, self.documents()) {
                let mut documents = self.documents().iter();
                if let Some(index) =
                    documents.position(|it| is_same_document(&it.manifest, manifest))
                {
                    raw_findings[index].push(finding);
                }
            }
        }
        let documents = self.documents().iter().zip(raw_findings).enumerate();
        let mut findings =
            Vec::from_iter(documents.flat_map(|(index, (document, raw_findings))| {
                documents::apply_annotations(index, &document.manifest, raw_findings)
            }));
        findings.sort_by_cached_key(|finding| {
            let location = finding.diagnostic.location.as_ref();
            location.map(|location| (location.file.clone(), location.line, location.column))
        });
        findings.dedup();
        let is_outside_documents = |diagnostic: &&Diagnostic| {
            let mut errors = self.documents().iter().flat_map(|document| &document.errors);
            diagnostic.severity == Severity::Error && !errors.any(|error| error == *diagnostic)
        };
        let faults = self.warnings().iter().filter(is_outside_documents).cloned().collect();
        Report { findings, notes: linter.notes, faults }
    }

    fn policy_of(&self, document: &Manifest) -> Option<&BoundPolicy> {
        self.policies
            .with_expressions()
            .find(|bound| is_same_document(&bound.policy.manifest, document))
    }
}

/// Where the field `path` of a policy's `matchConstraints` is, or else what it has in their place.
fn locate_matching(policy: &Policy, path: &Path) -> Location {
    locate_own_match(policy).unwrap_or_else(|| policy.manifest.locate_field(path))
}

/// Where a policy that has no `matchConstraints` says what it matches.
fn locate_own_match(policy: &Policy) -> Option<Location> {
    let mut paths = ["spec.applyTo", "spec.match", "spec.rules"].map(Path::of_keys).into_iter();
    let path = match &policy.rule {
        Some(rule) => rule.path.key("match"),
        None => paths.find(|path| policy.manifest.node_at(path).is_some())?,
    };
    Some(policy.manifest.locate_field(&path))
}

fn is_same_document(left: &Manifest, right: &Manifest) -> bool {
    left.name() == right.name()
        && left.kind() == right.kind()
        && left.group() == right.group()
        && left.namespace() == right.namespace()
}

impl Linter<'_> {
    /// Adds to [`Report::notes`], unless the same note is there already.
    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

impl RawFinding {
    fn new(
        check: Check,
        subject: &str,
        message: String,
        help: impl Into<Option<String>>,
    ) -> RawFinding {
        let diagnostic = Diagnostic { severity: check.severity(), ..Diagnostic::error(message) };
        RawFinding::from_diagnostic(check, subject, diagnostic.with_help(help))
    }

    fn from_diagnostic(check: Check, subject: &str, diagnostic: Diagnostic) -> RawFinding {
        let subject = subject.to_owned();
        RawFinding {
            check,
            subject,
            diagnostic,
            expression: None,
            unread: Vec::new(),
            schemaless: Vec::new(),
        }
    }

    fn at(self, location: Location) -> RawFinding {
        RawFinding { diagnostic: self.diagnostic.at(location), ..self }
    }
}

/// Joins items for a message: `a`, `a and b`, `a, b and c`. A long list ends in "and N more".
fn join_with_and(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const MAX_ITEMS: usize = 6;
    let mut items = Vec::from_iter(items.into_iter().map(|item| item.as_ref().to_owned()));
    if items.len() > MAX_ITEMS + 1 {
        let more = items.drain(MAX_ITEMS..).count();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}
