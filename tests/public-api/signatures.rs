//! Prints the signature of each public item in a file of rustdoc JSON, one a line.

use std::error::Error;
use std::path::PathBuf;

use public_api::{Builder, PublicItem};

fn main() -> Result<(), Box<dyn Error>> {
    let json = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: signatures CRATE.json")?);
    let own_crate = json.file_stem().unwrap_or_default().to_string_lossy();
    let api = Builder::from_rustdoc_json(&json)
        .omit_blanket_impls(true)
        .omit_auto_trait_impls(true)
        .build()?;
    for item in api.items() {
        println!("{}", signature(item, &own_crate));
    }
    Ok(())
}

/// Shortens another crate's `krate::module::Type` to `Type`. rustdoc gives the path where such a
/// type is defined, and moving it between private modules breaks no user.
fn signature(item: &PublicItem, own_crate: &str) -> String {
    let is_in_path = |character: char| character.is_alphanumeric() || "_:".contains(character);
    let text = item.to_string();
    let words = text.split_inclusive(|character| !is_in_path(character));
    let shortened = words.map(|word| match (word.split_once("::"), word.rsplit_once("::")) {
        (Some((root, _)), Some((_, name))) if is_other_crate(root, own_crate) => name,
        _ => word,
    });
    shortened.collect()
}

/// False for `Self::Item` and `T::Item`, which start with a capital.
fn is_other_crate(root: &str, own_crate: &str) -> bool {
    root != own_crate && root.starts_with(char::is_lowercase)
}
