//! Downloads and compiled code on disk.
//!
//! Compiled code runs outside the sandbox's checks, so an entry counts only if nobody but this
//! user can have written it, and if it opens with the checksum of its name and contents. Anything
//! else is a miss, and is made again.

use std::env;
use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, UNIX_EPOCH};

use sha2::{Digest, Sha256};

const CHECKSUM_BYTES: usize = 32;
/// Compiled code expires, since each build of a plugin adds more. Downloads go only to make room: they
/// may be needed offline.
const COMPILED_LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// Each version of a Python plugin adds some 50 MiB, and the chart's Pod is evicted at 512 MiB.
const MAX_BYTES: u64 = 384 << 20;

pub(crate) struct Cache {
    configured: Option<PathBuf>,
    usable: OnceLock<bool>,
}

#[derive(Clone, Copy)]
pub(crate) enum EntryKind {
    Compiled,
    #[cfg(feature = "registry")]
    Downloaded,
}

impl Cache {
    pub(crate) fn new(folder: Option<PathBuf>) -> Cache {
        Cache { configured: folder, usable: OnceLock::new() }
    }

    pub(crate) fn default_folder() -> Option<PathBuf> {
        let folder = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let base = folder("CELGATE_CACHE_DIR")
            .or_else(|| Some(folder("XDG_CACHE_HOME")?.join("celgate")))
            .or_else(|| Some(folder("HOME")?.join(".cache/celgate")))?;
        Some(base.join("plugins"))
    }

    /// `key` is made of digests, so it is safe as a file's name.
    pub(crate) fn get(&self, kind: EntryKind, key: &str) -> Option<Vec<u8>> {
        let name = kind.file_name(key);
        let mut file = File::open(self.folder()?.join(&name)).ok()?;
        // Checking the open file, not its path, means that nobody can swap the file in between.
        file.metadata().ok().filter(is_private)?;
        let mut stored = [0; CHECKSUM_BYTES];
        let mut contents = Vec::new();
        file.read_exact(&mut stored).ok()?;
        file.read_to_end(&mut contents).ok()?;
        (stored == checksum(&name, &contents)).then_some(contents)
    }

    pub(crate) fn put(&self, kind: EntryKind, key: &str, contents: &[u8]) {
        let Some(folder) = self.folder() else { return };
        make_room(folder, MAX_BYTES.saturating_sub(contents.len() as u64));
        if let Err(error) = write(folder, &kind.file_name(key), contents) {
            tracing::warn!("cannot write to the plugin cache {}: {error}", folder.display());
        }
    }

    fn folder(&self) -> Option<&Path> {
        let folder = self.configured.as_deref()?;
        let warn = |error: &io::Error| {
            tracing::warn!("plugins are not cached in {}: {error}", folder.display());
        };
        self.usable.get_or_init(|| prepare(folder).inspect_err(warn).is_ok()).then_some(folder)
    }
}

impl EntryKind {
    fn prefix(self) -> &'static str {
        match self {
            EntryKind::Compiled => "compiled-",
            #[cfg(feature = "registry")]
            EntryKind::Downloaded => "downloaded-",
        }
    }

    fn file_name(self, key: &str) -> String {
        format!("{}{key}", self.prefix())
    }
}

fn prepare(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    if !is_private(&fs::metadata(folder)?) {
        return Err(io::Error::other("other users may be able to write there"));
    }
    Ok(())
}

#[cfg(unix)]
fn is_private(metadata: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

#[cfg(not(unix))]
fn is_private(_: &Metadata) -> bool {
    false
}

fn checksum(name: &str, contents: &[u8]) -> [u8; CHECKSUM_BYTES] {
    Sha256::new().chain_update(name).chain_update([0]).chain_update(contents).finalize().into()
}

/// Other processes see the whole file or none of it.
fn write(folder: &Path, name: &str, contents: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&checksum(name, contents))?;
    file.write_all(contents)?;
    file.persist(folder.join(name))?;
    Ok(())
}

/// Removes expired code, and then the oldest entries until `max_bytes` are left. Code goes before any
/// download.
fn make_room(folder: &Path, max_bytes: u64) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
        let is_code = entry.file_name().to_string_lossy().starts_with(EntryKind::Compiled.prefix());
        Some((entry.path(), is_code, entry.metadata().ok()?))
    });
    let mut entries = Vec::from_iter(entries);
    let written = |metadata: &Metadata| metadata.modified().unwrap_or(UNIX_EPOCH);
    entries.sort_by_key(|(_, is_code, metadata)| (!is_code, written(metadata)));
    let mut bytes: u64 = entries.iter().map(|(.., metadata)| metadata.len()).sum();
    for (path, is_code, metadata) in entries {
        let age = written(&metadata).elapsed().unwrap_or_default();
        if bytes > max_bytes || is_code && age > COMPILED_LIFETIME {
            // Another process may have removed the file already.
            let _ = fs::remove_file(path);
            bytes -= metadata.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn the_oldest_code_makes_room_first() {
        let folder = tempfile::tempdir().unwrap();
        let names = ["compiled-new", "compiled-old", "downloaded-oldest"];
        for (hours, name) in (1..).zip(names) {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_len(10).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_hours(hours)).unwrap();
        }
        let left_within = |max_bytes| {
            make_room(folder.path(), max_bytes);
            names.map(|name| folder.path().join(name).exists())
        };
        assert_eq!(left_within(30), [true, true, true]);
        assert_eq!(left_within(29), [true, false, true]);
        assert_eq!(left_within(10), [false, false, true]);
    }
}
