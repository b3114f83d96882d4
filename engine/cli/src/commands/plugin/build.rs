//! `celgate plugin build`.

use std::io::Write;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use celgate::PluginSource;
use celgate_wasm::Loader;
use clap::Args;
use serde_json::Value;

use super::{Failure, MODULE_FILE, failure, failure_with_help, inspect};
use crate::output::print;
use crate::output::terminal::sanitize;

const TARGET: &str = "wasm32-unknown-unknown";
/// A heap big enough that most calls need not grow the memory. Untouched pages cost nothing.
const INITIAL_HEAP: &str = "-Clink-arg=--initial-heap=524288";

#[derive(Args)]
#[command(after_help = "The variables CARGO and RUSTC choose the toolchain.")]
pub(crate) struct Build {
    /// The crate's folder
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

impl Build {
    pub(super) fn run(self) -> Result<(), Failure> {
        let manifest = self.folder.join("Cargo.toml");
        let manifest = fs::canonicalize(&manifest).map_err(|error| {
            let message = format!("cannot read {}: {error}", manifest.display());
            failure_with_help(message, "`celgate plugin new DIR` writes a plugin's crate")
        })?;
        self.check_target()?;
        let built = self.compile(&manifest)?;
        let inspection = Loader::new().inspect(PluginSource::File(built.clone()));
        let inspection =
            inspection.map_err(|reason| failure(format!("the module does not load: {reason}")))?;
        // The module is renamed into place, so that a running webhook never reads half of it.
        let temporary = self.folder.join(".plugin.wasm.new");
        let module = self.folder.join(MODULE_FILE);
        fs::read(built)
            .and_then(|bytes| fs::write(&temporary, bytes))
            .and_then(|()| fs::rename(&temporary, &module))
            .map_err(|error| failure(format!("cannot write {}: {error}", module.display())))?;
        Ok(print(|out| {
            writeln!(out, "Built {}", sanitize(&module.to_string_lossy()))?;
            inspect::write(out, &inspection)
        })?)
    }

    /// The command for cargo or rustc. It runs in the crate's folder, so that the crate's
    /// toolchain and Cargo settings apply.
    fn tool(&self, variable: &str, default: &str) -> Command {
        let mut command =
            Command::new(program_from_env(variable).unwrap_or_else(|| default.into()));
        command.envs(program_from_env("RUSTC").map(|rustc| ("RUSTC", rustc)));
        let target_folder = env::var_os("CARGO_TARGET_DIR").map(path::absolute);
        command.envs(target_folder.and_then(Result::ok).map(|path| ("CARGO_TARGET_DIR", path)));
        command.current_dir(&self.folder).stdin(Stdio::null()).stderr(Stdio::inherit());
        command
    }

    fn check_target(&self) -> Result<(), Failure> {
        let mut rustc = self.tool("RUSTC", "rustc");
        let libraries = stdout_of(rustc.args(["--print=target-libdir", "--target", TARGET]))?;
        if Path::new(libraries.trim_end()).is_dir() {
            return Ok(());
        }
        Err(failure_with_help(
            format!("{} has no standard library for {TARGET}", rustc.get_program().display()),
            &format!("run `rustup target add {TARGET}`, or set RUSTC to a compiler that has it"),
        ))
    }

    /// Returns the path of the module.
    fn compile(&self, manifest: &Path) -> Result<PathBuf, Failure> {
        let mut cargo = self.tool("CARGO", "cargo");
        cargo.args(["rustc", "--lib", "--release", "--target", TARGET]);
        cargo.arg("--message-format=json-render-diagnostics");
        let messages = stdout_of(cargo.args(["--", INITIAL_HEAP]))?;
        let module = messages.lines().find_map(|line| module_in(line, manifest));
        module.ok_or_else(|| {
            let help = "the crate needs `crate-type = [\"cdylib\"]` under `[lib]` in Cargo.toml";
            failure_with_help("the build made no WebAssembly module", help)
        })
    }
}

/// The program that an environment variable names. A relative path is made absolute, because the
/// program runs in another folder. A bare name is left for the PATH lookup.
fn program_from_env(variable: &str) -> Option<PathBuf> {
    let program = PathBuf::from(env::var_os(variable).filter(|value| !value.is_empty())?);
    if program.components().count() == 1 { Some(program) } else { path::absolute(program).ok() }
}

fn stdout_of(command: &mut Command) -> Result<String, Failure> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| {
        let help = "building a plugin needs Rust; see https://rustup.rs";
        failure_with_help(format!("cannot run {program}: {error}"), help)
    })?;
    if !output.status.success() {
        return Err(failure(format!("the plugin was not built, since {program} failed")));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The module that one of Cargo's messages announces for this crate.
fn module_in(line: &str, manifest: &Path) -> Option<PathBuf> {
    let message: Value = serde_json::from_str(line).ok()?;
    fs::canonicalize(message["manifest_path"].as_str()?).ok().filter(|path| path == manifest)?;
    let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
    files.find(|file| file.ends_with(".wasm")).map(PathBuf::from)
}
