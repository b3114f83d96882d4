//! `celgate plugin build`.

mod rust;

use std::io::Write;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use celgate::PluginSource;
use celgate_wasm::Loader;
use clap::Args;
use tempfile::TempPath;

use super::language::{COMPONENTIZE_PY_VERSION, Language};
use super::{Failure, MODULE_FILE, failure, failure_with_help, inspect};
use crate::output::print;
use crate::output::terminal::sanitize;

const JCO: &str = "node_modules/.bin/jco";
const JS_ENTRY: &str = ".celgate-entry.js";
const COMPONENTIZE_PY: &str = ".venv/bin/componentize-py";

#[derive(Args)]
#[command(
    after_help = "The folder's Cargo.toml, go.mod, package.json or pyproject.toml tells its \
                        language. For Rust, the variables CARGO and RUSTC choose the toolchain."
)]
pub(crate) struct Build {
    /// The plugin's folder
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

impl Build {
    pub(super) fn run(self) -> Result<(), Failure> {
        let folder = &self.folder;
        let language = Language::of(folder).ok_or_else(|| {
            let files = "Cargo.toml, go.mod, package.json or pyproject.toml";
            let message = format!("{} has no {files}", folder.display());
            failure_with_help(message, "`celgate plugin new DIR` writes a plugin")
        })?;
        let scratch = tempfile::tempdir()?;
        let mut built = scratch.path().join(MODULE_FILE);
        match language {
            Language::Rust => built = rust::compile(folder)?,
            Language::Go => compile_go(folder, &built)?,
            Language::Js => compile_js(folder, &built)?,
            Language::Python => compile_python(folder, &built)?,
        }
        let inspection = Loader::new().inspect(PluginSource::File(built.clone()));
        let mut inspection = inspection.map_err(|reason| {
            let message = format!("the module does not load: {reason}");
            match reason
                .contains("wasm-bindgen")
                .then(|| rust::blame_wasm_bindgen(folder))
                .flatten()
            {
                Some(help) => failure_with_help(message, &help),
                None => failure(message),
            }
        })?;
        // The module is renamed into place, so that a running webhook never reads half of it.
        let temporary = folder.join(".plugin.wasm.new");
        let module = folder.join(MODULE_FILE);
        fs::read(built)
            .and_then(|bytes| fs::write(&temporary, bytes))
            .and_then(|()| fs::rename(&temporary, &module))
            .map_err(|error| failure(format!("cannot write {}: {error}", module.display())))?;
        // A language's runtime imports up to a hundred functions of WASI, which grant nothing.
        inspection.imports.retain(|import| !import.starts_with("wasi"));
        Ok(print(|out| {
            writeln!(out, "Built {}", sanitize(&module.to_string_lossy()))?;
            inspect::write(out, &inspection)
        })?)
    }
}

fn compile_go(folder: &Path, module: &Path) -> Result<(), Failure> {
    let mut go = command_in(folder, Path::new("go"));
    go.envs([("GOOS", "wasip1"), ("GOARCH", "wasm")]);
    // The SDK finds a panic's line by the trimmed path.
    go.args(["build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s", "-o"]);
    let help = format!("install Go 1.24 or later, as with `{}`", system_install_command("go"));
    stdout_of(go.arg(module), &help).map(drop)
}

/// QuickJS makes a module a tenth the size of jco's default engine, and resolves `node_modules` with no
/// bundler, so an exception's line is the author's.
fn compile_js(folder: &Path, module: &Path) -> Result<(), Failure> {
    let help = format!("install Node.js 20 or later, as with `{}`", system_install_command("node"));
    stdout_of(command_in(folder, Path::new("node")).arg("--version"), &help)?;
    let mut jco = command_in(folder, &own_or_global(folder, JCO)?);
    // jco resolves imports only within the folder of the file that it starts from.
    let entry = TempPath::try_from_path(folder.join(JS_ENTRY))?;
    fs::write(&entry, "export { guest } from './celgate-sdk/guest.js';\n")?;
    jco.args(["componentize", JS_ENTRY, "--wit", "celgate-sdk/wit"]);
    jco.args(["--backend", "qjs", "--backend-qjs-disable-async", "--out"]);
    stdout_of(jco.arg(module), &install_help(Language::Js, folder)).map(drop)
}

fn compile_python(folder: &Path, module: &Path) -> Result<(), Failure> {
    let mut componentize = command_in(folder, &own_or_global(folder, COMPONENTIZE_PY)?);
    let environment = path::absolute(folder.join(".venv"))?;
    componentize.envs(environment.is_dir().then_some(("VIRTUAL_ENV", environment)));
    componentize.args(["--wit-path", "celgate_sdk/wit", "--world", "plugin"]);
    componentize.args(["componentize", "celgate_sdk._guest", "--output"]);
    stdout_of(componentize.arg(module), &install_help(Language::Python, folder)).map(drop)
}

/// The command that installs the language's build tool into `folder`, if it has one to install there.
pub(super) fn install_command(language: Language, folder: &Path) -> Option<String> {
    let quoted = |path: &Path| shlex::try_quote(&path.to_string_lossy()).ok().map(String::from);
    match language {
        Language::Rust | Language::Go => None,
        Language::Js => Some(format!("npm install --prefix {}", quoted(folder)?)),
        Language::Python => Some(format!(
            "python3 -m venv {} && {} install componentize-py=={COMPONENTIZE_PY_VERSION}",
            quoted(&folder.join(".venv"))?,
            quoted(&folder.join(".venv/bin/pip"))?,
        )),
    }
}

fn install_help(language: Language, folder: &Path) -> String {
    format!("run `{}`", install_command(language, folder).unwrap_or_default())
}

fn system_install_command(package: &str) -> String {
    match env::consts::OS {
        "macos" => format!("brew install {package}"),
        _ => format!("sudo snap install --classic {package}"),
    }
}

/// The program at `path` in `folder`, or else its bare name, for the PATH lookup.
fn own_or_global(folder: &Path, path: &str) -> Result<PathBuf, Failure> {
    let own = path::absolute(folder.join(path))?;
    Ok(if own.exists() { own } else { own.file_name().unwrap_or_default().into() })
}

/// Tools run in the plugin's folder, so that its own settings apply.
fn command_in(folder: &Path, program: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).stdin(Stdio::null()).stderr(Stdio::inherit());
    command
}

/// `help` says how to install the program.
fn stdout_of(command: &mut Command, help: &str) -> Result<String, Failure> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .map_err(|error| failure_with_help(format!("cannot run {program}: {error}"), help))?;
    if !output.status.success() {
        return Err(failure(format!("the plugin was not built, since {program} failed")));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
