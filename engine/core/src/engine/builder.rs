//! Files to an [`Engine`]: read, classify, apply settings, compile, and link.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::kinds::SKIP_HELP;
use super::link::{self, Document};
use super::{DocumentStatus, Engine, packs, settings};
use crate::document::{Diagnostic, Manifest, Severity, Source, walk_files};
use crate::evaluate::MemoryLimiter;
use crate::formats::cluster_policy::TestValues;
use crate::formats::gatekeeper::{self, SuiteSettings};
use crate::formats::{Environments, Role};
use crate::lookup::function::Function;
use crate::lookup::{NativeFunction, PluginLoader, RegoCompiler};
use crate::policy::Policy;

/// Gathers policies. [`Engine::builder`] makes one.
#[derive(Default)]
#[must_use]
pub struct EngineBuilder {
    inputs: Vec<Input>,
    settings: Vec<(String, String)>,
    reusable: Vec<Arc<Policy>>,
    loader: Option<Arc<dyn PluginLoader>>,
    functions: Vec<NativeFunction>,
    rego: Option<Arc<dyn RegoCompiler>>,
    limiter: MemoryLimiter,
    skips_unsupported: bool,
    pub(crate) test_values: Option<TestValues>,
    pub(crate) is_for_conversion: bool,
    pub(crate) suite: Option<SuiteSettings>,
}

enum Input {
    Path(PathBuf),
    Pack(String),
    Source(Source),
    Manifest(Manifest),
}

/// Why policies could not be loaded. It displays as one line for each fault.
#[derive(Clone, Debug)]
pub struct LoadError(Vec<Diagnostic>);

impl EngineBuilder {
    /// Adds a file, or the files that [`files_under`](crate::files_under) finds in a folder.
    pub fn path(self, path: impl AsRef<Path>) -> Self {
        self.with(Input::Path(path.as_ref().to_owned()))
    }

    /// Adds a built-in pack, such as `pod-security/baseline`. In full, `name` is
    /// `NAME[@VERSION][:ACTION[:SELECTOR]]`, as in `pod-security/restricted@1.35:warn:{matchLabels: {env: test}}`.
    pub fn pack(self, name: impl Into<String>) -> Self {
        self.with(Input::Pack(name.into()))
    }

    /// Adds the documents of a text.
    pub fn source(self, source: Source) -> Self {
        self.with(Input::Source(source))
    }

    /// Adds one document.
    pub fn manifest(self, manifest: Manifest) -> Self {
        self.with(Input::Manifest(manifest))
    }

    /// Changes one of a policy's `params`. `target` is `POLICY.KEY`, and `value` is YAML unless
    /// the parameter is a string.
    pub fn set(mut self, target: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.push((target.into(), value.into()));
        self
    }

    /// Loads `Plugin` documents with `loader`. Without one, such a document is an error.
    pub fn plugins(self, loader: Arc<dyn PluginLoader>) -> Self {
        EngineBuilder { loader: Some(loader), ..self }
    }

    /// Adds a CEL function that `celgate.dev/v1` policies can call. `name` has a prefix and a dot.
    /// The type checker knows the signature, which [follows from the Rust one](crate::function::CelValue).
    ///
    /// Within a request, an answer is reused for the same arguments. No deadline can stop the function.
    ///
    /// ```
    /// let builder = celgate::Engine::builder()
    ///     .function("acme.isTeam", |name: String| Ok(["shop", "bank"].contains(&&*name)));
    /// ```
    pub fn function<Arguments>(
        mut self,
        name: impl Into<String>,
        function: impl Function<Arguments> + Send + Sync,
    ) -> Self {
        self.functions.push(NativeFunction::new(name.into(), function));
        self
    }

    /// Runs the Rego of Gatekeeper's ConstraintTemplates with `compiler`, which is
    /// `celgate_rego::Compiler`. Without one, a template that has only Rego is unsupported.
    pub fn rego(self, compiler: Arc<dyn RegoCompiler>) -> Self {
        EngineBuilder { rego: Some(compiler), ..self }
    }

    /// Leaves out the documents and rules that celgate does not support, which are otherwise errors.
    /// Each becomes a warning, and [`Engine::skipped`] names them.
    pub fn skip_unsupported(self) -> Self {
        EngineBuilder { skips_unsupported: true, ..self }
    }

    /// Takes the policies that have not changed from `earlier`, rather than compile them again.
    pub fn reusing(mut self, earlier: &Engine) -> Self {
        // Only compiling a document gives its diagnostics.
        let has_diagnostics =
            |it: &&DocumentStatus| !it.errors.is_empty() || !it.warnings.is_empty();
        let faulty = Vec::from_iter(earlier.documents.iter().filter(has_diagnostics));
        let policies = earlier.policies.with_expressions().map(|bound| Arc::clone(&bound.policy));
        self.reusable.extend(policies.filter(|policy| {
            policy.rule.is_none()
                || !faulty.iter().any(|it| it.manifest.is_clone_of(&policy.manifest))
        }));
        self.limiter = earlier.limiter.clone();
        self
    }

    /// Compiles everything. Any fault fails the whole, and so does finding no policy.
    pub fn build(self) -> Result<Engine, LoadError> {
        let names = Vec::from_iter(self.inputs.iter().map(Input::name)).join(", ");
        let engine = self.build_leniently();
        let errors =
            engine.warnings().iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
        let mut errors = Vec::from_iter(errors.cloned());
        // A template with no constraint has its warning, as a policy with no binding does.
        let is_template = |it: &DocumentStatus| it.kind == gatekeeper::TEMPLATE.name;
        let has_template =
            engine.documents.iter().any(is_template) && engine.skipped().next().is_none();
        if engine.policy_names().next().is_none() && !has_template && errors.is_empty() {
            let place = if names.is_empty() { "" } else { " in " };
            let what =
                if engine.skipped().next().is_some() { "supported policy" } else { "policy" };
            errors.push(Diagnostic::error(format!("no {what} was found{place}{names}")));
        }
        if errors.is_empty() { Ok(engine) } else { Err(LoadError(errors)) }
    }

    /// Compiles what it can, for a server that must not let one bad document stop the others.
    ///
    /// A broken policy stays in force as an error, under its own `failurePolicy`, for the requests
    /// that it matches. A broken exception exempts nothing. The faults are in
    /// [`Engine::documents`], and among [`Engine::warnings`].
    pub fn build_leniently(self) -> Engine {
        let mut diagnostics = Vec::new();
        let mut documents = Vec::new();
        for input in self.inputs {
            let name = input.name();
            let before = documents.len();
            documents.extend(input.read());
            if documents.len() == before {
                diagnostics.push(Diagnostic::warning(format!("no policy was found in {name}")));
            }
        }
        let mut documents: Vec<Document> = (documents.into_iter())
            .filter_map(|document| document.map_err(|fault| diagnostics.push(fault)).ok())
            .collect();
        packs::drop_weaker(&mut documents);
        link::drop_repeats(&mut documents, &mut diagnostics);
        let policies =
            documents.iter_mut().filter(|document| document.role() == Some(Role::Policy));
        let mut policies = Vec::from_iter(policies.map(|document| &mut document.manifest));
        for (target, value) in &self.settings {
            diagnostics.extend(settings::apply(&mut policies, target, value).err());
        }
        let mut functions = Vec::new();
        for function in self.functions {
            match function.problem(&functions) {
                Some(problem) => diagnostics.push(Diagnostic::error(problem)),
                None => functions.push(function),
            }
        }
        let mut environments = Environments::default();
        environments.plugins.native = functions.into();
        environments.skips_unsupported = self.skips_unsupported;
        environments.test_values = self.test_values;
        environments.is_for_conversion = self.is_for_conversion;
        environments.loader = self.loader;
        environments.rego = self.rego;
        environments.gatekeeper.suite = self.suite;
        let (policies, plugins) = link::link(&mut documents, &self.reusable, environments);
        let all = documents.iter_mut().flat_map(|it| &mut it.diagnostics).chain(&mut diagnostics);
        for unsupported in all.filter(|it| it.unsupported.is_some()) {
            if self.skips_unsupported {
                unsupported.severity = Severity::Warning;
                unsupported.help = None;
            } else {
                unsupported.help.get_or_insert_with(|| SKIP_HELP.to_owned());
            }
        }
        diagnostics
            .extend(documents.iter().flat_map(|document| document.diagnostics.iter().cloned()));
        let statuses = documents
            .into_iter()
            .filter(|document| document.kind.is_some())
            .map(DocumentStatus::from);
        Engine {
            policies,
            plugins,
            limiter: self.limiter,
            warnings: diagnostics,
            documents: statuses.collect(),
        }
    }

    fn with(mut self, input: Input) -> Self {
        self.inputs.push(input);
        self
    }
}

impl Input {
    fn name(&self) -> String {
        match self {
            Input::Path(path) => path.display().to_string(),
            Input::Pack(name) => name.clone(),
            Input::Source(source) => source.name().to_owned(),
            Input::Manifest(manifest) => manifest.source().name().to_owned(),
        }
    }

    fn read(self) -> Vec<Result<Document, Diagnostic>> {
        let read_file = |file: Result<PathBuf, Diagnostic>| {
            let source = file.and_then(|file| Source::read(&file));
            source.map_or_else(|fault| vec![Err(fault)], Source::manifests)
        };
        let manifests = match self {
            Input::Path(path) => walk_files(&path).into_iter().flat_map(read_file).collect(),
            Input::Pack(name) => return packs::read(&name),
            Input::Source(source) => source.manifests(),
            Input::Manifest(manifest) => vec![Ok(manifest)],
        };
        manifests.into_iter().map(|manifest| Document::new(manifest?)).collect()
    }
}

impl LoadError {
    /// The faults, in the order of the input.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&Vec::from_iter(self.0.iter().map(Diagnostic::to_string)).join("\n"))
    }
}

impl std::error::Error for LoadError {}
