//! Specs to the model, refusing what the API server refuses.
//!
//! Compiling goes on after a fault, so that one run reports them all.

mod admission;
mod environment;
mod exception;
mod expressions;
mod lock;
mod matching;
mod names;
mod plugin;
mod validating;

use celgate_cel::{CompileError, Path};
use serde::de::DeserializeOwned;

pub(crate) use self::admission::{admission_policy, binding};
pub(crate) use self::environment::Environments;
pub(crate) use self::exception::exception;
pub(crate) use self::lock::lock;
pub(crate) use self::plugin::plugin;
pub(crate) use self::validating::validating_policy;
use crate::document::{Diagnostic, Manifest, Severity, from_node};
use crate::spec::Document;

/// The document being compiled, and where its faults go.
pub(crate) struct Site<'a> {
    manifest: &'a Manifest,
    diagnostics: &'a mut Vec<Diagnostic>,
}

impl<'a> Site<'a> {
    pub(crate) fn new(manifest: &'a Manifest, diagnostics: &'a mut Vec<Diagnostic>) -> Self {
        Site { manifest, diagnostics }
    }

    fn document<Spec: DeserializeOwned>(&mut self) -> Option<Document<Spec>> {
        let document: Document<Spec> = from_node(self.manifest.node(), self.manifest.source())
            .map_err(|fault| self.report(fault))
            .ok()?;
        self.require(names::subdomain(&document.metadata.name), &Path::of_keys("metadata.name"));
        Some(document)
    }

    /// Reports `problem`, such as "must not be empty", of the field at `path`.
    fn error(&mut self, path: &Path, problem: &str) {
        self.report(self.at(path, problem));
    }

    pub(crate) fn warn(&mut self, path: &Path, problem: &str) {
        self.report(Diagnostic { severity: Severity::Warning, ..self.at(path, problem) });
    }

    fn require(&mut self, check: Result<(), &str>, path: &Path) {
        if let Err(problem) = check {
            self.error(path, problem);
        }
    }

    /// Refuses a field that only `celgate.dev/v1` has.
    fn not_in_this_format(&mut self, path: &Path) {
        let help = "only celgate.dev/v1 has it".to_owned();
        let unknown = Diagnostic::error(format!("unknown field `{path}`"))
            .at(self.manifest.locate_field(path));
        self.report(unknown.with_help(help));
    }

    /// Underlines the fault within the expression's own text.
    fn expression_error(&mut self, path: &Path, error: CompileError) {
        let node = self.manifest.node_at(path);
        let location =
            node.and_then(|node| self.manifest.source().locate_in_scalar(node, error.span));
        let location = location.unwrap_or_else(|| self.manifest.locate_field(path));
        self.report(
            Diagnostic::error(format!("`{path}`: {}", error.message))
                .at(location)
                .with_help(error.help),
        );
    }

    fn at(&self, path: &Path, problem: &str) -> Diagnostic {
        Diagnostic::error(format!("`{path}` {problem}")).at(self.manifest.locate_field(path))
    }

    fn report(&mut self, mut diagnostic: Diagnostic) {
        diagnostic.message =
            format!("{} '{}': {}", self.manifest.kind(), self.manifest.name(), diagnostic.message);
        diagnostic.location =
            diagnostic.location.map(|location| Box::new(self.manifest.without_secrets(*location)));
        self.diagnostics.push(diagnostic);
    }
}

fn spec(field: &str) -> Path {
    Path::of_keys("spec").key(field)
}

/// The position of the first item that repeats an earlier one.
fn first_repeat<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Option<usize> {
    let items = Vec::from_iter(items);
    (0..items.len()).find(|index| items[..*index].contains(&items[*index]))
}
