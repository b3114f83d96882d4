//! The crate's modules are layers: each imports only from those before it.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::{Path, PathBuf};

const LAYERS: [&str; 17] = [
    "document",
    "schema",
    "patch",
    "lookup",
    "request",
    "apiserver",
    "policy",
    "decision",
    "evaluate",
    "codegen",
    "formats",
    "engine",
    "lint",
    "testing",
    "convert",
    "definitions",
    "internal",
];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// The Rust files under `folder`, but for unit tests, which may build a whole engine.
fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] });
    paths.filter(|path| path.extension().unwrap() == "rs" && !path.ends_with("tests.rs")).collect()
}

/// What `text` names at the crate's root, from a module that is `depth` levels below it.
fn root_names(text: &str, depth: usize) -> Vec<&str> {
    let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    let mut names = Vec::new();
    for line in code {
        for root in ["crate::".to_owned(), "super::".repeat(depth)] {
            for (start, _) in line.match_indices(&root) {
                let rest = &line[start + root.len()..];
                let end = rest.find(|it: char| !it.is_alphanumeric() && it != '_');
                names.push(&rest[..end.unwrap_or(rest.len())]);
            }
        }
    }
    names
}

/// The names in `text` that are neither `layer` nor a layer before it. A re-export at the crate's
/// root counts as such a name, since it would hide where the item lives.
fn forbidden<'t>(layer: &str, text: &'t str, depth: usize) -> Vec<&'t str> {
    let allowed = &LAYERS[..=LAYERS.iter().position(|it| *it == layer).unwrap()];
    root_names(text, depth).into_iter().filter(|name| !allowed.contains(name)).collect()
}

#[test]
fn every_module_is_a_layer() {
    let root = fs::read_to_string(source().join("lib.rs")).unwrap();
    let declared =
        root.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
    let mut modules = Vec::from_iter(declared.map(|name| name.trim_end_matches(';')));
    modules.sort();
    let mut layers = LAYERS;
    layers.sort();
    assert_eq!(modules, layers);
}

#[test]
fn a_module_imports_only_from_the_layers_before_it() {
    let mut violations = Vec::new();
    for layer in LAYERS {
        for file in files(&source().join(layer)) {
            let relative = file.strip_prefix(source()).unwrap();
            let depth = relative.components().count() - usize::from(file.ends_with("mod.rs"));
            for name in forbidden(layer, &fs::read_to_string(&file).unwrap(), depth) {
                violations.push(format!("{} uses crate::{name}", relative.display()));
            }
        }
    }
    assert!(violations.is_empty(), "{violations:#?}");
}

#[test]
fn every_way_to_reach_a_later_layer_is_caught() {
    for (text, found) in [
        ("use crate::formats::Kind;", vec!["formats"]),
        ("let kinds = crate::engine::KINDS;", vec!["engine"]),
        ("use super::super::formats::Kind;", vec!["formats"]),
        ("use crate::Engine;", vec!["Engine"]),
        ("use crate::{policy::Policy, formats::Kind};", vec![""]),
        ("use crate::policy::Policy;\nuse super::View;\n/// [`crate::Engine`]", vec![]),
    ] {
        assert_eq!(forbidden("evaluate", text, 2), found, "{text}");
    }
}
