//! The options that choose policies and state, and reading the paths that they name.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use celgate::internal::{RegoCompiler, walk_files};
use celgate::{Diagnostic, Engine, EngineBuilder, Manifest, PluginLoader, Source, State};
use clap::Args;

use crate::exit::Failure;
use crate::repository::without_auxiliary;

const STDIN: &str = "-";

#[derive(Args, Clone)]
#[command(next_help_heading = "Policies")]
pub(crate) struct PolicyArgs {
    /// A file or folder of policies
    #[arg(short = 'p', long = "policy", value_name = "PATH")]
    pub(crate) policies: Vec<PathBuf>,

    /// A built-in pack, such as pod-security/restricted; NAME@1.35 picks a version, and NAME:warn or NAME:audit an action
    #[arg(long = "pack", value_name = "NAME")]
    pub(crate) packs: Vec<String>,

    /// Change one of a policy's params
    #[arg(long = "set", value_name = "POLICY.KEY=VALUE", value_parser = parse_setting)]
    pub(crate) settings: Vec<(String, String)>,

    /// Leave out the documents and rules that celgate does not support, and run the rest
    #[arg(long)]
    pub(crate) skip_unsupported: bool,

    /// Manifests to use as the cluster's state: Namespaces, parameters, CRDs, anything looked up
    #[arg(long, value_name = "PATH")]
    pub(crate) state: Vec<PathBuf>,

    /// Fix the clock, as in 2030-01-31T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub(crate) now: Option<SystemTime>,
}

pub(crate) fn parse_setting(text: &str) -> Result<(String, String), &'static str> {
    let (target, value) = text.split_once('=').ok_or("expected POLICY.KEY=VALUE")?;
    Ok((target.to_owned(), value.to_owned()))
}

pub(crate) fn parse_time(text: &str) -> Result<SystemTime, jiff::Error> {
    text.parse::<jiff::Timestamp>()?.try_into()
}

impl PolicyArgs {
    /// Whether neither `-p` nor `--pack` was given.
    pub(crate) fn has_no_policies(&self) -> bool {
        self.policies.is_empty() && self.packs.is_empty()
    }

    pub(crate) fn builder(&self) -> Result<EngineBuilder, Diagnostic> {
        if self.has_no_policies() {
            return Err(Diagnostic::error("no policies were given: pass -p PATH or --pack NAME"));
        }
        let mut builder =
            self.packs.iter().fold(engine_builder(self.skip_unsupported), EngineBuilder::pack);
        for path in &self.policies {
            builder = if is_stdin(path) { builder.source(read(path)?) } else { builder.path(path) };
        }
        Ok(self
            .settings
            .iter()
            .fold(builder, |builder, (target, value)| builder.set(target, value)))
    }

    /// Adds the objects of `--state` to `state`, and sets its clock.
    pub(crate) fn load_state(&self, mut state: State) -> Result<State, Failure> {
        add_objects(&mut state, &self.state)?;
        Ok(match self.now {
            Some(now) => state.with_time(now),
            None => state,
        })
    }

    /// Refuses to read stdin twice, since the second read would find nothing.
    pub(crate) fn check_stdin<'p>(
        &'p self,
        others: impl IntoIterator<Item = &'p PathBuf>,
    ) -> Result<(), Diagnostic> {
        match self
            .policies
            .iter()
            .chain(&self.state)
            .chain(others)
            .filter(|path| is_stdin(path))
            .count()
        {
            0 | 1 => Ok(()),
            _ => Err(Diagnostic::error("stdin (`-`) can be read only once")),
        }
    }
}

/// Adds the objects at `paths`. Any error fails the command, since a verdict could depend on the
/// object that was not read.
fn add_objects(state: &mut State, paths: &[PathBuf]) -> Result<(), Failure> {
    let mut errors = Vec::new();
    for path in paths {
        for manifest in without_auxiliary(files_at(path)).into_iter().flat_map(manifests_in) {
            match manifest {
                Ok(manifest) if state.add(&manifest) => {}
                Ok(manifest) if path.is_dir() => errors.extend(manifest.incomplete()),
                Ok(manifest) => errors.extend(manifest.require_object().err()),
                Err(error) => errors.push(error),
            }
        }
    }
    if errors.is_empty() { Ok(()) } else { Err(Failure(errors)) }
}

pub(crate) fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == STDIN
}

pub(crate) fn files_at(path: &Path) -> Vec<Result<PathBuf, Diagnostic>> {
    if is_stdin(path) { vec![Ok(path.to_owned())] } else { walk_files(path) }
}

pub(crate) fn read(file: &Path) -> Result<Source, Diagnostic> {
    if is_stdin(file) { Source::from_reader("<stdin>", io::stdin()) } else { Source::read(file) }
}

/// The documents of one of [`files_at`].
pub(crate) fn manifests_in(file: Result<PathBuf, Diagnostic>) -> Vec<Result<Manifest, Diagnostic>> {
    file.and_then(|file| read(&file)).map_or_else(|error| vec![Err(error)], Source::manifests)
}

/// A loader with an empty cache, which downloads only from `hosts` if there are any. `None` without the
/// feature `plugins`.
#[cfg_attr(not(feature = "plugins"), expect(unused_variables))]
pub(crate) fn plugin_loader(hosts: &[String]) -> Option<Arc<dyn PluginLoader>> {
    #[cfg(feature = "plugins")]
    return Some(Arc::new(match hosts {
        [] => celgate_wasm::Loader::default(),
        hosts => celgate_wasm::Loader::default().with_allowed_hosts(hosts),
    }));
    #[cfg(not(feature = "plugins"))]
    None
}

/// `None` without the feature `rego`.
pub(crate) fn rego_compiler() -> Option<Arc<dyn RegoCompiler>> {
    #[cfg(feature = "rego")]
    return Some(Arc::new(celgate_rego::Compiler));
    #[cfg(not(feature = "rego"))]
    None
}

/// Every engine shares one loader, so that a reload compiles only the plugins that changed.
pub(crate) fn engine_builder(skip_unsupported: bool) -> EngineBuilder {
    static LOADER: LazyLock<Option<Arc<dyn PluginLoader>>> = LazyLock::new(|| plugin_loader(&[]));
    let builder = LOADER.iter().cloned().fold(Engine::builder(), EngineBuilder::plugins);
    let builder = rego_compiler().into_iter().fold(builder, EngineBuilder::rego);
    if skip_unsupported { builder.skip_unsupported() } else { builder }
}
