//! Compiles a ConstraintTemplate, for its constraints to use.

use std::cell::Cell;
use std::sync::Arc;

use celgate_cel::Path;
use serde::Deserialize;

use super::TEMPLATE;
use super::matching::listed_operations;
use super::native_validation::NativeValidation;
use crate::document::{Diagnostic, Manifest, Node};
use crate::formats::common::spec::Anything;
use crate::formats::common::spec::matching::RuleOperation;
use crate::formats::common::{CompileContext, Environments, spec_path};
use crate::lookup::{RegoError, RegoErrorKind, RegoProgram, RegoVersion};
use crate::request::Operation;

const TARGET: &str = "admission.k8s.gatekeeper.sh";

pub(super) struct Template {
    pub(super) manifest: Manifest,
    pub(super) operations: Vec<Operation>,
    /// Whether parameters may have fields that the schema does not list.
    pub(super) has_legacy_schema: bool,
    /// Or else the template's first error.
    pub(super) code: Result<Code, Diagnostic>,
    pub(super) is_used: Cell<bool>,
}

pub(super) enum Code {
    Cel(NativeValidation),
    Rego(Arc<dyn RegoProgram>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TemplateSpec {
    crd: Crd,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Crd {
    spec: CrdSpec,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CrdSpec {
    names: Names,
    validation: Option<SchemaSpec>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[allow(dead_code, reason = "Gatekeeper ignores the names that older templates have")]
struct Names {
    kind: String,
    short_names: Option<Vec<String>>,
    list_kind: Option<String>,
    plural: Option<String>,
    singular: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct SchemaSpec {
    #[serde(rename = "openAPIV3Schema")]
    #[allow(dead_code, reason = "it is read as a node")]
    schema: Option<Anything>,
    legacy_schema: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Target {
    target: String,
    #[serde(default)]
    rego: String,
    #[serde(default)]
    libs: Vec<String>,
    #[serde(default)]
    code: Vec<CodeEntry>,
    #[serde(default)]
    operations: Vec<RuleOperation>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CodeEntry {
    engine: CodeEngine,
    #[allow(dead_code, reason = "its type depends on the engine")]
    source: Anything,
}

#[derive(PartialEq, Deserialize)]
enum CodeEngine {
    K8sNativeValidation,
    Rego,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RegoSource {
    rego: String,
    #[serde(default)]
    libs: Vec<String>,
    #[serde(default)]
    version: String,
}

impl Template {
    /// That of its constraints.
    pub(super) fn kind(&self) -> &str {
        self.manifest.node().text_at(&["spec", "crd", "spec", "names", "kind"])
    }
}

/// An invalid template is kept, so that its constraints stay in force as errors.
pub(super) fn compile(context: &mut CompileContext<'_>, environments: &mut Environments) {
    let written = context.document::<TemplateSpec>().map(|document| document.spec);
    let code = written.as_ref().and_then(|written| code(context, environments, written));
    let target = written.as_ref().and_then(|it| it.targets.first());
    let is_legacy = written.as_ref().and_then(|it| it.crd.spec.validation.as_ref()?.legacy_schema);
    let error = context.first_error().cloned();
    environments.gatekeeper.templates.push(Template {
        manifest: context.manifest.clone(),
        operations: listed_operations(target.map_or(&[], |it| &it.operations)),
        has_legacy_schema: is_legacy.unwrap_or(!context.manifest.api_version().ends_with("/v1")),
        code: code.filter(|_| error.is_none()).ok_or(error.unwrap_or(Diagnostic::error(""))),
        is_used: Cell::new(false),
    });
}

fn code(
    context: &mut CompileContext<'_>,
    environments: &Environments,
    written: &TemplateSpec,
) -> Option<Code> {
    let name = written.crd.spec.names.kind.to_lowercase();
    if context.manifest.name() != name {
        let problem = format!("must be `{name}`, its kind in lower case");
        context.error(&Path::of_keys("metadata.name"), &problem);
    }
    let [target] = &written.targets[..] else {
        context.error(&spec_path("targets"), "must have exactly one item");
        return None;
    };
    let path = spec_path("targets").index(0);
    if target.target != TARGET {
        context.error(&path.key("target"), &format!("must be {TARGET}"));
    }
    let source_of = |engine| {
        let index = target.code.iter().position(|entry| entry.engine == engine)?;
        Some(path.key("code").index(index).key("source"))
    };
    if let Some(path) = source_of(CodeEngine::K8sNativeValidation) {
        return NativeValidation::read(context, environments, path).map(Code::Cel);
    }
    let (source, path) = match source_of(CodeEngine::Rego) {
        _ if !target.rego.is_empty() => {
            let Target { rego, libs, .. } = target;
            (RegoSource { rego: rego.clone(), libs: libs.clone(), version: String::new() }, path)
        }
        Some(path) => (context.field(&path)?, path),
        None => {
            context.error(&path, "must have `rego`, or `code` with an engine");
            return None;
        }
    };
    rego(context, environments, &source, &path).map(Code::Rego)
}

fn rego(
    context: &mut CompileContext<'_>,
    environments: &Environments,
    source: &RegoSource,
    path: &Path,
) -> Option<Arc<dyn RegoProgram>> {
    let version = match source.version.as_str() {
        "" | "v0" => RegoVersion::V0,
        "v1" => RegoVersion::V1,
        _ => {
            context.error(&path.key("version"), "must be v0 or v1");
            return None;
        }
    };
    let Some(compiler) = &environments.rego else {
        let problem = match environments.is_for_conversion {
            true => {
                "is not converted: Rego stays as it is, so keep this template and its constraints"
            }
            false => "cannot be run: this program was built without a Rego interpreter",
        };
        context.unsupported(context.at(&path.key("rego"), problem));
        return None;
    };
    let modules = [&source.rego].into_iter().chain(&source.libs).map(String::as_str);
    let modules = Vec::from_iter(modules);
    let RegoError { kind, place, message } = match compiler.compile(&modules, version) {
        Ok(program) => return Some(program),
        Err(error) => error,
    };
    let (module, line) = place.unwrap_or((0, 1));
    let path = module.checked_sub(1).map_or(path.key("rego"), |lib| path.key("libs").index(lib));
    let text = modules.get(module).copied().unwrap_or_default();
    let start = text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    let end = text[start..].find('\n').map_or(text.len(), |length| start + length);
    let error = Diagnostic::error(format!("`{path}`, line {line}: {message}"));
    let error = error.at(context.locate_in(&path, start..end));
    match kind {
        RegoErrorKind::Unsupported => context.unsupported(error),
        _ => context.report(error),
    }
    None
}

/// Warns if the document is a template that no constraint uses.
pub(crate) fn warn_if_unused(context: &mut CompileContext<'_>, environments: &Environments) {
    let mut templates = environments.gatekeeper.templates.iter();
    let own = templates.find(|it| it.manifest.is_clone_of(context.manifest));
    if own.is_some_and(|it| it.code.is_ok() && !it.is_used.get()) {
        let problem = "is the kind of no constraint, so the template does nothing";
        context.warn(&Path::of_keys("spec.crd.spec.names.kind"), problem);
    }
}

/// Where a template has each CEL validation, or else its Rego. Any other document has neither.
pub(crate) fn validation_paths(template: &Manifest) -> Vec<Path> {
    let target = spec_path("targets").index(0);
    let items = |path: &Path| template.node_at(path).map_or(&[][..], Node::items);
    let mut engines = items(&target.key("code")).iter();
    match engines.position(|entry| entry.text_at(&["engine"]) == "K8sNativeValidation") {
        _ if !TEMPLATE.is(template.group(), template.kind()) => Vec::new(),
        Some(index) => {
            let list = target.key("code").index(index).key("source").key("validations");
            (0..items(&list).len()).map(|index| list.index(index)).collect()
        }
        None => vec![target],
    }
}
