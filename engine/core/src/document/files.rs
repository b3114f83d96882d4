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
pub fn files_under(path: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let mut files = Vec::new();
    match fs::metadata(path).map_err(|error| unreadable(path, error))?.is_dir() {
        true => collect(path, &mut files, &mut HashSet::new())?,
        false => files.push(path.to_owned()),
    }
    Ok(files)
}

fn collect(
    folder: &Path,
    files: &mut Vec<PathBuf>,
    seen: &mut HashSet<PathBuf>,
) -> Result<(), Diagnostic> {
    // A symbolic link may lead back to a folder that is already being read.
    if !seen.insert(fs::canonicalize(folder).map_err(|error| unreadable(folder, error))?) {
        return Ok(());
    }
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = entries.map_err(|error| unreadable(folder, error))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in
        entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
    {
        let path = entry.path();
        let extension = path.extension().unwrap_or_default();
        if path.is_dir() {
            collect(&path, files, seen)?;
        } else if EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
            files.push(path);
        }
    }
    Ok(())
}

fn unreadable(path: &Path, error: io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot read {}: {error}", path.display()))
}
