//! Embeds every `<pack>/<rule>/policy.yaml`. A pack's `includes` file names the packs that it
//! builds on, one a line.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=.");
    let mut packs = Vec::new();
    find_packs(Path::new("."), &mut packs)?;
    let mut code = String::from("&[");
    for pack in packs {
        write!(code, "Pack {{ name: {:?}, policies: &[", slashed(&pack))?;
        for policy in policies_of(&pack)? {
            write!(
                code,
                "({:?}, include_str!({:?})),",
                slashed(&policy),
                std::path::absolute(&policy)?
            )?;
        }
        code += "] },";
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("packs.rs"), code + "]")?)
}

fn folders_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.is_dir());
    paths.sort();
    Ok(paths)
}

fn find_packs(folder: &Path, packs: &mut Vec<PathBuf>) -> io::Result<()> {
    let inner = folders_in(folder)?;
    if inner.iter().any(|rule| rule.join("policy.yaml").is_file()) {
        packs.push(folder.to_owned());
        return Ok(());
    }
    inner.iter().try_for_each(|folder| find_packs(folder, packs))
}

fn policies_of(pack: &Path) -> io::Result<Vec<PathBuf>> {
    let mut policies = Vec::new();
    for included in fs::read_to_string(pack.join("includes")).unwrap_or_default().lines() {
        policies.extend(policies_of(&Path::new(".").join(included))?);
    }
    policies.extend(folders_in(pack)?.iter().map(|rule| rule.join("policy.yaml")));
    Ok(policies)
}

fn slashed(path: &Path) -> String {
    Vec::from_iter(path.iter().skip(1).map(|part| part.to_string_lossy())).join("/")
}
