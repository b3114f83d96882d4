//! The command's modules depend on each other in one direction only.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::{Path, PathBuf};

fn rust_files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        fs::read_dir(path).unwrap().flat_map(|entry| rust_files(&entry.unwrap().path())).collect()
    } else {
        Vec::from_iter(path.extension().is_some_and(|end| end == "rs").then(|| path.to_owned()))
    }
}

#[test]
fn only_main_imports_the_commands() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files = rust_files(&source);
    files.retain(|file| !file.starts_with(source.join("commands")) && !file.ends_with("main.rs"));
    assert!(files.contains(&source.join("output/mod.rs")), "{files:?}");
    for file in files {
        let text = fs::read_to_string(&file).unwrap();
        for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
            let imports_commands = line.contains("commands::") || line.contains("::commands");
            assert!(!imports_commands, "{} imports a command: {line}", file.display());
        }
    }
}
