//! Builds a plugin that is written in Rust.

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use super::{Failure, command_in, failure_with_help, stdout_of};

const TARGET: &str = "wasm32-unknown-unknown";
/// A heap big enough that most calls need not grow the memory. Untouched pages cost nothing.
const INITIAL_HEAP: &str = "-Clink-arg=--initial-heap=524288";
const INSTALL_HELP: &str = "building a plugin needs Rust; install it with \
                            `curl --proto '=https' -sSf https://sh.rustup.rs | sh`";

/// Returns the path of the module.
pub(super) fn compile(folder: &Path) -> Result<PathBuf, Failure> {
    check_target(folder)?;
    let manifest = fs::canonicalize(folder.join("Cargo.toml"))?;
    let mut cargo = tool(folder, "CARGO", "cargo");
    cargo.args(["rustc", "--lib", "--release", "--target", TARGET]);
    cargo.arg("--message-format=json-render-diagnostics");
    let messages = stdout_of(cargo.args(["--", INITIAL_HEAP]), INSTALL_HELP)?;
    let module = messages.lines().find_map(|line| module_in(line, &manifest));
    module.ok_or_else(|| {
        let help = "the crate needs `crate-type = [\"cdylib\"]` under `[lib]` in Cargo.toml";
        failure_with_help("the build made no WebAssembly module", help)
    })
}

/// Names the crates that depend on wasm-bindgen, other than those of its own project.
pub(super) fn blame_wasm_bindgen(folder: &Path) -> Option<String> {
    let arguments = ["tree", "--target", TARGET, "--invert", "wasm-bindgen"];
    let mut cargo = tool(folder, "CARGO", "cargo");
    cargo.args(arguments).args(["--edges", "normal", "--depth", "1", "--prefix", "none"]);
    let tree = stdout_of(&mut cargo, INSTALL_HELP).ok()?;
    let names = tree.lines().filter_map(|line| line.split(' ').next());
    let is_own =
        |name: &str| name.starts_with("wasm-bindgen") || ["js-sys", "web-sys"].contains(&name);
    let crates = Vec::from_iter(names.filter(|name| !is_own(name))).join(" and ");
    let blame = if crates.is_empty() { String::new() } else { format!("it comes with {crates}; ") };
    Some(format!("{blame}`cargo {}` shows how", arguments.join(" ")))
}

/// The command for cargo or rustc, which `variable` may name.
fn tool(folder: &Path, variable: &str, default: &str) -> Command {
    let mut command =
        command_in(folder, &program_from_env(variable).unwrap_or_else(|| default.into()));
    command.envs(program_from_env("RUSTC").map(|rustc| ("RUSTC", rustc)));
    let target_folder = env::var_os("CARGO_TARGET_DIR").map(path::absolute);
    command.envs(target_folder.and_then(Result::ok).map(|path| ("CARGO_TARGET_DIR", path)));
    command
}

fn check_target(folder: &Path) -> Result<(), Failure> {
    let mut rustc = tool(folder, "RUSTC", "rustc");
    rustc.args(["--print=target-libdir", "--target", TARGET]);
    if Path::new(stdout_of(&mut rustc, INSTALL_HELP)?.trim_end()).is_dir() {
        return Ok(());
    }
    Err(failure_with_help(
        format!("{} has no standard library for {TARGET}", rustc.get_program().display()),
        &format!("run `rustup target add {TARGET}`, or set RUSTC to a compiler that has it"),
    ))
}

/// The program that an environment variable names. A relative path is made absolute, because the
/// program runs in another folder. A bare name is left for the PATH lookup.
fn program_from_env(variable: &str) -> Option<PathBuf> {
    let program = PathBuf::from(env::var_os(variable).filter(|value| !value.is_empty())?);
    if program.components().count() == 1 { Some(program) } else { path::absolute(program).ok() }
}

/// The module that one of Cargo's messages announces for this crate.
fn module_in(line: &str, manifest: &Path) -> Option<PathBuf> {
    let message: Value = serde_json::from_str(line).ok()?;
    fs::canonicalize(message["manifest_path"].as_str()?).ok().filter(|path| path == manifest)?;
    let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
    files.find(|file| file.ends_with(".wasm")).map(PathBuf::from)
}
