//! Finds mistakes in policies without running them, by the schemas of the kinds that they match.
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

// policy -> scenes (a kind, a subresource, an operation) -> walk each expression -> trail
// trail -> remarks that stand, and the places read -> blind spots, subresources that go round

mod blind_spots;
mod bypass;
mod check;
mod documents;
mod guess;
mod policy;
mod probe;
mod resources;
mod scene;
mod trail;
mod walk;

use self::check::Check;
use crate::apiserver::State;
use crate::document::{Diagnostic, Location, Manifest, Severity};
use crate::engine::Engine;
use crate::lookup::Cluster;
use crate::schema::{Atlas, Served};

/// What [`Engine::lint`] found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// By file and line.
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
    /// Such as `unknown-field` or `blind-spot`.
    pub check: &'static str,
    /// The index of its document in [`Engine::documents`].
    pub document: usize,
    /// What is wrong, where, and what to try.
    pub diagnostic: Diagnostic,
    /// The expression that it is in, such as `spec.validations[0].expression`.
    pub expression: Option<String>,
    /// For a blind spot, the places that the rule does not read.
    pub unread: Vec<String>,
    /// For a blind spot, the subtrees that have no schema and so may hold more.
    pub schemaless: Vec<String>,
    /// The annotation that silences this finding and few others.
    pub annotation: Option<String>,
    /// The reason that an annotation gives for silencing it.
    pub silenced: Option<String>,
}

/// What all checks share.
struct Linter<'e> {
    served: Vec<Served<'e>>,
    atlas: Atlas,
    notes: Vec<String>,
}

/// A finding before its document's annotations have been heard.
#[derive(Clone)]
struct Remark {
    check: Check,
    /// The field, variable or subresource that it is about.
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
        let mut linter =
            Linter { served: state.kinds().served(), atlas: Atlas::default(), notes: Vec::new() };
        let mut remarks = Vec::from_iter(self.documents().iter().map(|document| {
            documents::remarks(document, self.enforced(&document.manifest), state.now())
        }));
        for enforced in self.policies.with_expressions() {
            for (manifest, remark) in linter.policy(enforced, self.documents()) {
                let mut documents = self.documents().iter();
                if let Some(index) = documents.position(|it| is_same(&it.manifest, manifest)) {
                    remarks[index].push(remark);
                }
            }
        }
        let documents = self.documents().iter().zip(remarks).enumerate();
        let mut findings = Vec::from_iter(documents.flat_map(|(index, (document, remarks))| {
            documents::findings(index, &document.manifest, remarks)
        }));
        findings.sort_by_cached_key(|finding| {
            let place = finding.diagnostic.location.as_ref();
            place.map(|place| (place.file.clone(), place.line, place.column))
        });
        findings.dedup();
        let is_outside_documents = |fault: &&Diagnostic| {
            let mut errors = self.documents().iter().flat_map(|document| &document.errors);
            fault.severity == Severity::Error && !errors.any(|error| error == *fault)
        };
        let faults = self.warnings().iter().filter(is_outside_documents).cloned().collect();
        Report { findings, notes: linter.notes, faults }
    }

    fn enforced(&self, document: &Manifest) -> Option<&crate::policy::BoundPolicy> {
        self.policies
            .with_expressions()
            .find(|enforced| is_same(&enforced.policy.manifest, document))
    }
}

fn is_same(left: &Manifest, right: &Manifest) -> bool {
    left.name() == right.name()
        && left.kind() == right.kind()
        && left.group() == right.group()
        && left.namespace() == right.namespace()
}

impl Linter<'_> {
    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

impl Remark {
    fn new(
        check: Check,
        subject: &str,
        message: String,
        help: impl Into<Option<String>>,
    ) -> Remark {
        let diagnostic = Diagnostic { severity: check.severity(), ..Diagnostic::error(message) };
        Remark::of(check, subject, diagnostic.with_help(help))
    }

    fn of(check: Check, subject: &str, diagnostic: Diagnostic) -> Remark {
        let subject = subject.to_owned();
        Remark {
            check,
            subject,
            diagnostic,
            expression: None,
            unread: Vec::new(),
            schemaless: Vec::new(),
        }
    }

    fn at(self, location: Location) -> Remark {
        Remark { diagnostic: self.diagnostic.at(location), ..self }
    }
}

/// Such as `a`, `a and b` or `a, b and c`, with no more than a line's worth.
fn listed(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const MOST: usize = 6;
    let mut items = Vec::from_iter(items.into_iter().map(|item| item.as_ref().to_owned()));
    if items.len() > MOST + 1 {
        let more = items.drain(MOST..).count();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}
