//! Compiled code in memory and on disk.
#![cfg(unix)]

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use celgate_wasm::Loader;

use crate::support::{guest, load_with};

fn load_checked(loader: &Loader, check: &str) {
    let module = guest(&format!(r#"{{"checks": [{{"name": "{check}"}}]}}"#), "");
    assert_eq!(load_with(loader, &module, |_| {}).unwrap().checks(), [check]);
}

/// Loads as a new process would.
fn load_afresh(folder: &Path, check: &str) {
    load_checked(&Loader::with_cache(Some(folder.to_owned())), check);
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Whether loading "a" again replaces its entry after `change`.
fn is_rebuilt_after(change: impl FnOnce(&Path)) -> bool {
    let folder = tempfile::tempdir().unwrap();
    load_afresh(folder.path(), "a");
    let [entry] = entries(folder.path()).try_into().unwrap();
    change(&entry);
    // While it is open, its inode cannot be given to another file.
    let before = File::open(&entry).unwrap();
    load_afresh(folder.path(), "a");
    fs::metadata(&entry).unwrap().ino() != before.metadata().unwrap().ino()
}

#[test]
fn a_sound_entry_is_used() {
    assert!(!is_rebuilt_after(|_| {}));
}

#[test]
fn a_damaged_entry_is_rebuilt() {
    assert!(is_rebuilt_after(|entry| fs::write(entry, "").unwrap()));
    assert!(is_rebuilt_after(|entry| {
        let mut bytes = fs::read(entry).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::write(entry, bytes).unwrap();
    }));
}

#[test]
fn another_modules_entry_is_not_taken_for_this_ones() {
    let other = tempfile::tempdir().unwrap();
    load_afresh(other.path(), "b");
    assert!(is_rebuilt_after(|entry| fs::rename(&entries(other.path())[0], entry).unwrap()));
}

#[test]
fn what_others_can_write_is_not_trusted() {
    let share = |path: &Path| fs::set_permissions(path, Permissions::from_mode(0o777)).unwrap();
    assert!(is_rebuilt_after(share));
    let folder = tempfile::tempdir().unwrap();
    share(folder.path());
    load_afresh(folder.path(), "a");
    assert_eq!(entries(folder.path()), [] as [PathBuf; 0]);
}

#[test]
fn the_folder_is_made_on_first_use_and_is_private() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("new/cache");
    let loader = Loader::with_cache(Some(folder.clone()));
    assert!(!folder.exists());
    load_checked(&loader, "a");
    assert_eq!(fs::metadata(&folder).unwrap().mode() & 0o777, 0o700);
    // A folder that cannot be made only costs time.
    load_afresh(&entries(&folder)[0].join("below-a-file"), "a");
}

#[test]
fn a_reload_compiles_only_what_changed() {
    let folder = tempfile::tempdir().unwrap();
    let loader = Loader::with_cache(Some(folder.path().to_owned()));
    load_checked(&loader, "a");
    fs::remove_file(&entries(folder.path())[0]).unwrap();
    load_checked(&loader, "a");
    assert_eq!(entries(folder.path()).len(), 0);
    load_checked(&loader, "b");
    assert_eq!(entries(folder.path()).len(), 1);
}

#[test]
fn old_code_is_removed() {
    let folder = tempfile::tempdir().unwrap();
    load_afresh(folder.path(), "a");
    let [old] = entries(folder.path()).try_into().unwrap();
    File::open(&old).unwrap().set_modified(UNIX_EPOCH).unwrap();
    load_afresh(folder.path(), "b");
    assert_eq!((old.exists(), entries(folder.path()).len()), (false, 1));
}
