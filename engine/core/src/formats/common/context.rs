//! Where a compiler reads its document from, and reports errors and warnings to.

use std::ops::Range;

use celgate_cel::internal::SourceMap;
use celgate_cel::{CompileError, Env, Path, Program};
use serde::de::DeserializeOwned;

use super::names;
use super::spec::Document;
use crate::codegen::{EXPRESSION_WIDTH, Expr};
use crate::document::{Diagnostic, Location, Manifest, Severity, from_node};

/// The document being compiled, and where its diagnostics go.
pub(crate) struct CompileContext<'a> {
    pub(crate) manifest: &'a Manifest,
    pub(crate) diagnostics: &'a mut Vec<Diagnostic>,
}

impl<'a> CompileContext<'a> {
    pub(crate) fn new(manifest: &'a Manifest, diagnostics: &'a mut Vec<Diagnostic>) -> Self {
        CompileContext { manifest, diagnostics }
    }

    pub(crate) fn document<Spec: DeserializeOwned>(&mut self) -> Option<Document<Spec>> {
        let document: Document<Spec> = from_node(self.manifest.node(), self.manifest.source())
            .map_err(|error| self.report(error))
            .ok()?;
        self.require(names::subdomain(&document.metadata.name), &Path::of_keys("metadata.name"));
        Some(document)
    }

    pub(crate) fn has_field(&self, path: &Path) -> bool {
        self.manifest.node_at(path).is_some_and(|it| !it.is_null())
    }

    /// Decodes a field whose type depends on the format.
    pub(crate) fn field<T: DeserializeOwned>(&mut self, path: &Path) -> Option<T> {
        let decoded = from_node(self.manifest.node_at(path)?, self.manifest.source());
        let name_field = |error: Diagnostic| Diagnostic {
            message: format!("`{path}`: {}", error.message),
            ..error
        };
        decoded.map_err(|error| self.report(name_field(error))).ok()
    }

    /// Reports `problem`, such as "must not be empty", of the field at `path`.
    pub(crate) fn error(&mut self, path: &Path, problem: &str) {
        self.report_as(Severity::Error, path, problem);
    }

    pub(crate) fn warn(&mut self, path: &Path, problem: &str) {
        self.report_as(Severity::Warning, path, problem);
    }

    pub(crate) fn report_as(&mut self, severity: Severity, path: &Path, problem: &str) {
        self.report(Diagnostic { severity, ..self.at(path, problem) });
    }

    pub(crate) fn require(&mut self, check: Result<(), &str>, path: &Path) {
        if let Err(problem) = check {
            self.error(path, problem);
        }
    }

    /// Refuses a field that only `celgate.dev/v1` has.
    pub(crate) fn celgate_only_field(&mut self, path: &Path) {
        let help = "only celgate.dev/v1 has it".to_owned();
        let unknown = Diagnostic::error(format!("unknown field `{path}`"))
            .at(self.manifest.locate_field(path));
        self.report(unknown.with_help(help));
    }

    /// Underlines the error within the expression's own text.
    pub(crate) fn expression_error(&mut self, path: &Path, error: CompileError) {
        let location = self.locate_in(path, error.span);
        self.report(
            Diagnostic::error(format!("`{path}`: {}", error.message))
                .at(location)
                .with_help(error.help),
        );
    }

    /// Compiles CEL that was generated from `field`. `convert` prints its source.
    pub(crate) fn generated(&mut self, env: &Env, expr: &Expr, field: Path) -> Option<Program> {
        let compiled = env.compile(&expr.print_wrapped(EXPRESSION_WIDTH));
        let refuse = |error: CompileError| {
            self.error(&field, &format!("cannot be compiled: {}", error.message))
        };
        let program = compiled.map_err(refuse).ok()?;
        Some(program.with_source_map(SourceMap { field, mappings: Some(Vec::new()) }))
    }

    /// Reports that celgate does not run the document, which `--skip-unsupported` then leaves out.
    pub(crate) fn unsupported(&mut self, error: Diagnostic) {
        let document = format!("{} '{}'", self.manifest.kind(), self.manifest.name());
        self.report(Diagnostic { unsupported: Some(document.into()), ..error });
    }

    pub(crate) fn is_unsupported(&self) -> bool {
        self.diagnostics.iter().any(|it| it.unsupported.is_some())
    }

    pub(crate) fn first_error(&self) -> Option<&Diagnostic> {
        self.diagnostics.iter().find(|it| it.severity == Severity::Error)
    }

    /// Where some `bytes` of the string at `path` are.
    pub(crate) fn locate_in(&self, path: &Path, bytes: Range<usize>) -> Location {
        let node = self.manifest.node_at(path);
        let location = node.and_then(|node| self.manifest.source().locate_in_scalar(node, bytes));
        location.unwrap_or_else(|| self.manifest.locate_field(path))
    }

    pub(crate) fn at(&self, path: &Path, problem: &str) -> Diagnostic {
        Diagnostic::error(format!("`{path}` {problem}")).at(self.manifest.locate_field(path))
    }

    pub(crate) fn report(&mut self, mut diagnostic: Diagnostic) {
        diagnostic.message =
            format!("{} '{}': {}", self.manifest.kind(), self.manifest.name(), diagnostic.message);
        diagnostic.location =
            diagnostic.location.map(|location| Box::new(self.manifest.without_secrets(*location)));
        self.diagnostics.push(diagnostic);
    }
}
