//! The files that `--exclude` and `--gitignore` leave out.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use celgate::Diagnostic;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{normalized, up_to_repository_root};

#[derive(Default)]
pub(crate) struct Filter {
    /// Each set of patterns, with the folder that they start from.
    excluded: Vec<(PathBuf, Gitignore)>,
    files: Vec<PathBuf>,
    /// With `--gitignore`, the files that apply in each folder seen so far, the nearest first.
    gitignores: Option<Mutex<HashMap<PathBuf, Arc<[Gitignore]>>>>,
}

impl Filter {
    /// Adds patterns in the syntax of `.gitignore`, which start from `folder`.
    pub(crate) fn exclude(&mut self, folder: &Path, patterns: &[String]) -> Result<(), Diagnostic> {
        let mut builder = GitignoreBuilder::new("");
        let invalid = |error| Diagnostic::error(format!("cannot exclude files: {error}"));
        for pattern in patterns {
            builder
                .add_line(
                    None,
                    &pattern.strip_prefix("./").map_or(pattern.clone(), |it| format!("/{it}")),
                )
                .map_err(invalid)?;
        }
        if !patterns.is_empty() {
            self.excluded.push((normalized(folder), builder.build().map_err(invalid)?));
        }
        Ok(())
    }

    pub(crate) fn exclude_file(&mut self, file: &Path) {
        self.files.push(normalized(file));
    }

    pub(crate) fn honour_gitignore(&mut self) {
        self.gitignores = Some(Mutex::default());
    }

    /// Whether a path from the command line is read. `.gitignore` has no say in that.
    pub(super) fn keeps_named(&self, path: &Path) -> bool {
        let absolute = normalized(path);
        !self.excluded.iter().any(|(folder, patterns)| {
            let relative = absolute.strip_prefix(folder).ok().filter(|it| *it != Path::new(""));
            relative.is_some_and(|it| {
                patterns.matched_path_or_any_parents(it, path.is_dir()).is_ignore()
            })
        })
    }

    /// Whether an entry under the path `named` is read. If that is outside the folder that the
    /// patterns start from, they start from `named`.
    pub(super) fn keeps_entry(&self, named: &Path, entry: &Path, is_folder: bool) -> bool {
        if self.excluded.is_empty() && self.files.is_empty() && self.gitignores.is_none() {
            return true;
        }
        let absolute = normalized(entry);
        let is_excluded = self.excluded.iter().any(|(folder, patterns)| {
            let relative = absolute.strip_prefix(folder).or(entry.strip_prefix(named));
            relative.is_ok_and(|relative| patterns.matched(relative, is_folder).is_ignore())
        });
        !is_excluded
            && !self.files.contains(&absolute)
            && !self.is_ignored_by_git(&absolute, is_folder)
    }

    fn is_ignored_by_git(&self, entry: &Path, is_folder: bool) -> bool {
        let (Some(cache), Some(folder)) = (&self.gitignores, entry.parent()) else { return false };
        let mut cache = cache.lock().unwrap_or_else(PoisonError::into_inner);
        let files = cache.entry(folder.to_owned()).or_insert_with(|| {
            up_to_repository_root(folder)
                .map(|it| Gitignore::new(it.join(".gitignore")).0)
                .collect()
        });
        let mut matches = files.iter().map(|file| file.matched(entry, is_folder));
        matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
    }
}
