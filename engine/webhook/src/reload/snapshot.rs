//! Detects changes to files by hashing their contents.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io};

use celgate::Diagnostic;
use celgate::internal::walk_files;

/// The contents of the files under some paths, at one moment.
#[derive(Clone, PartialEq)]
pub(super) struct Snapshot {
    contents: BTreeMap<PathBuf, Content>,
    /// The entries that could not be listed.
    errors: Vec<Diagnostic>,
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Unreadable,
    Empty,
    Hash(u64),
}

impl Snapshot {
    pub(super) fn take(paths: &[PathBuf]) -> Self {
        let mut contents = BTreeMap::new();
        let mut errors = Vec::new();
        for path in paths {
            for found in walk_files(path) {
                match found {
                    Ok(file) => {
                        let content = Content::of(&file).unwrap_or(Content::Unreadable);
                        contents.insert(file, content);
                    }
                    Err(error) => errors.push(error),
                }
            }
        }
        Snapshot { contents, errors }
    }

    /// Returns a file that had content in `earlier` and is empty in this snapshot.
    pub(super) fn emptied_since(&self, earlier: &Snapshot) -> Option<&Path> {
        let had_content = |file| matches!(earlier.contents.get(file), Some(Content::Hash(_)));
        let mut empty = self.contents.iter().filter(|(_, content)| **content == Content::Empty);
        empty.find_map(|(file, _)| had_content(file).then_some(file.as_path()))
    }
}

impl Content {
    fn of(file: &Path) -> io::Result<Self> {
        // Opening a pipe would block.
        if !fs::metadata(file)?.is_file() {
            return Ok(Content::Unreadable);
        }
        let mut writer = HashWriter(DefaultHasher::new());
        let length = io::copy(&mut fs::File::open(file)?, &mut writer)?;
        Ok(if length == 0 { Content::Empty } else { Content::Hash(writer.0.finish()) })
    }
}

struct HashWriter(DefaultHasher);

impl io::Write for HashWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
