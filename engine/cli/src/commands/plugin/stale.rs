//! Warns of a module that is older than its source, so that tests do not pass on outdated code.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use celgate::{Diagnostic, Plugin, PluginLoader, PluginSource, PluginSpec, Severity};
use ignore::WalkBuilder;

use super::language::Language;

/// A checkout writes its files in any order, within moments of each other.
const TOLERANCE: Duration = Duration::from_secs(2);
/// Folders that hold none of the author's code for the module.
const SKIPPED_FOLDERS: [&str; 3] = ["target", "node_modules", "tests"];

/// A loader that notes which files it was asked for.
pub(crate) struct ModuleFiles {
    inner: Arc<dyn PluginLoader>,
    files: Mutex<BTreeSet<PathBuf>>,
}

impl ModuleFiles {
    pub(crate) fn new(inner: Arc<dyn PluginLoader>) -> Arc<ModuleFiles> {
        Arc::new(ModuleFiles { inner, files: Mutex::default() })
    }

    pub(crate) fn warnings(&self) -> Vec<Diagnostic> {
        let files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        files.iter().filter_map(|module| warning(module)).collect()
    }
}

impl PluginLoader for ModuleFiles {
    fn load(&self, spec: &PluginSpec) -> Result<Arc<dyn Plugin>, String> {
        if let PluginSource::File(path) = &spec.source {
            let path = PathBuf::from_iter(path.components());
            self.files.lock().unwrap_or_else(PoisonError::into_inner).insert(path);
        }
        self.inner.load(spec)
    }
}

fn warning(module: &Path) -> Option<Diagnostic> {
    let modified = |path: &Path| fs::metadata(path).and_then(|found| found.modified()).ok();
    let folder = module.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    let language = Language::of(folder).filter(|_| module.ends_with(super::MODULE_FILE))?;
    let built = modified(module)? + TOLERANCE;
    let mut walk = WalkBuilder::new(folder);
    walk.filter_entry(|entry| !SKIPPED_FOLDERS.iter().any(|name| entry.file_name() == *name));
    let newer = walk.sort_by_file_name(Ord::cmp).build().flatten().find(|entry| {
        language.is_source(&entry.file_name().to_string_lossy())
            && modified(entry.path()) > Some(built)
    })?;
    let message = format!("{} is older than {}", module.display(), newer.path().display());
    let mut warning = Diagnostic::error(message);
    warning.severity = Severity::Warning;
    warning.help = Some(format!("run `celgate plugin build {}`", folder.display()));
    Some(warning)
}
