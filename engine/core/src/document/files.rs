//! Finding the YAML and JSON files in a folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::document::Diagnostic;

const EXTENSIONS: [&str; 5] = ["yaml", "yml", "json", "jsonl", "ndjson"];

/// The file itself, or for a folder its YAML and JSON files at any depth, in order of name.
///
/// Names that start with a dot are left out. That passes over `.git`, and the `..data` folders
/// through which a mounted ConfigMap would be read twice.
///
/// A subfolder that cannot be read is an error. So is a link that leads nowhere, and a pipe or a
/// device that is named like a YAML or JSON file.
pub fn files_under(path: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    walk_files(path).into_iter().collect()
}

/// [`files_under`], with an error in the place of each entry that cannot be read.
pub fn walk_files(path: &Path) -> Vec<Result<PathBuf, Diagnostic>> {
    walk_files_where(path, &|_, _| true)
}

/// [`walk_files`], without the entries that `is_wanted` refuses. That gets each entry's path, and
/// whether it is a folder.
pub fn walk_files_where(
    path: &Path,
    is_wanted: &dyn Fn(&Path, bool) -> bool,
) -> Vec<Result<PathBuf, Diagnostic>> {
    let mut walk = Walk { is_wanted, found: Vec::new(), folders: HashSet::new() };
    let outcome = fs::metadata(path).and_then(|found| {
        // A pipe that the user names is read, as in `celgate check <(kustomize build)`.
        if found.is_dir() {
            walk.folder(path)?
        } else {
            walk.found.push(Ok(path.to_owned()))
        }
        Ok(())
    });
    walk.found.extend(outcome.err().map(|error| Err(unreadable(path, &error))));
    walk.found
}

struct Walk<'f> {
    is_wanted: &'f dyn Fn(&Path, bool) -> bool,
    found: Vec<Result<PathBuf, Diagnostic>>,
    /// A symbolic link may lead back to a folder that is already being read.
    folders: HashSet<PathBuf>,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Path) -> io::Result<()> {
        if !self.folders.insert(fs::canonicalize(folder)?) {
            return Ok(());
        }
        let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_key(fs::DirEntry::file_name);
        for path in entries.iter().map(fs::DirEntry::path) {
            if let Err(error) = self.entry(&path) {
                self.found.push(Err(unreadable(&path, &error)));
            }
        }
        Ok(())
    }

    fn entry(&mut self, path: &Path) -> io::Result<()> {
        let found = fs::metadata(path);
        if !(self.is_wanted)(path, found.as_ref().is_ok_and(fs::Metadata::is_dir)) {
            return Ok(());
        }
        let found = found?;
        let extension = path.extension().unwrap_or_default();
        if found.is_dir() {
            self.folder(path)?;
        } else if EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
            require_regular(&found)?;
            self.found.push(Ok(path.to_owned()));
        }
        Ok(())
    }
}

/// Refuses a pipe, a socket or a device, since reading one may never end.
pub(crate) fn require_regular(found: &fs::Metadata) -> io::Result<()> {
    match found.is_file() || found.is_dir() {
        true => Ok(()),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

pub(crate) fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    let name = path.display();
    Diagnostic::error(match fs::read_link(path) {
        Ok(target) => format!("cannot read {name}, a link to {}: {error}", target.display()),
        Err(_) => format!("cannot read {name}: {error}"),
    })
}
