//! `.celgate.yaml`: a repository's defaults for the options.

use std::env;
use std::path::{Path, PathBuf};

use celgate::{Diagnostic, Source};
use clap::Args;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;

use crate::exit::FailOn;
use crate::inputs::{PolicyArgs, parse_setting};
use crate::output::Format;

const FILE_NAME: &str = ".celgate.yaml";
/// What `celgate schema` calls the file.
pub(crate) const SCHEMA_NAME: &str = "Config";

#[derive(Args)]
pub(crate) struct ConfigArgs {
    /// Do not take defaults from .celgate.yaml
    #[arg(long)]
    no_config: bool,
}

/// Defaults for celgate's options, in `.celgate.yaml`. Paths start from the file's folder.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Config {
    /// Files or folders of policies.
    policy: Vec<PathBuf>,
    /// Built-in packs, such as `pod-security/restricted`.
    pack: Vec<String>,
    /// Changes to the policies' params, each as `POLICY.KEY=VALUE`.
    #[schemars(with = "Vec<String>")]
    set: Vec<Setting>,
    /// Leave out the documents and rules that celgate does not support.
    pub(crate) skip_unsupported: bool,
    /// Manifests to use as the cluster's state.
    state: Vec<PathBuf>,
    /// Files and folders that `check` leaves out, written as in `.gitignore`.
    pub(crate) exclude: Vec<String>,
    /// Also leave out what `.gitignore` files name.
    pub(crate) gitignore: bool,
    /// Build kustomizations and charts, and judge what they give.
    pub(crate) render: bool,
    /// The file of findings that do not fail `check`.
    pub(crate) baseline: Option<PathBuf>,
    /// The weakest action that fails `check`.
    pub(crate) fail_on: Option<FailOn>,
    /// Make `check` exit with 2 if a verdict rests on a guess, or something was not rendered.
    pub(crate) strict: bool,
    /// How `check` prints its results.
    pub(crate) output: Option<Format>,
    /// The namespace for objects that do not set one.
    pub(crate) namespace: Option<String>,
    /// The user who makes the requests.
    #[serde(rename = "as")]
    pub(crate) user: Option<String>,
    /// The groups of that user.
    #[serde(rename = "as-group")]
    pub(crate) groups: Vec<String>,
    /// The way from the working folder to the file's.
    #[serde(skip)]
    pub(crate) folder: PathBuf,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Setting((String, String));

impl TryFrom<String> for Setting {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        parse_setting(&text).map(Setting)
    }
}

impl ConfigArgs {
    /// The nearest file, in the working folder or above.
    pub(crate) fn load(&self) -> Result<Config, Diagnostic> {
        let working = env::current_dir().ok().filter(|_| !self.no_config).unwrap_or_default();
        let mut folders = working.ancestors().filter(|folder| folder.is_absolute());
        // A link that leads nowhere is an error, and not a reason to look further up.
        let Some(depth) = folders.position(|it| it.join(FILE_NAME).symlink_metadata().is_ok())
        else {
            return Ok(Config::default());
        };
        let folder = PathBuf::from_iter(std::iter::repeat_n("..", depth));
        let mut config: Config = read_one(&folder.join(FILE_NAME))?.unwrap_or_default();
        for path in config.policy.iter_mut().chain(&mut config.state).chain(&mut config.baseline) {
            *path = folder.join(&*path);
        }
        Ok(Config { folder, ..config })
    }
}

/// Reads a file of one document, or of none.
pub(crate) fn read_one<T: serde::de::DeserializeOwned>(
    path: &Path,
) -> Result<Option<T>, Diagnostic> {
    let documents =
        Source::read(path)?.whole_documents().into_iter().collect::<Result<Vec<_>, _>>()?;
    match &documents[..] {
        [] => Ok(None),
        [only] => only.decode().map(Some),
        [_, second, ..] => {
            Err(Diagnostic::error(format!("{}: only one document is allowed", second.location())))
        }
    }
}

impl Config {
    /// Fills in the options that were not given. `--set` adds to the file's settings.
    pub(crate) fn fill(&mut self, arguments: &mut PolicyArgs) {
        or_default(&mut arguments.policies, &mut self.policy);
        or_default(&mut arguments.packs, &mut self.pack);
        arguments.settings.splice(..0, self.set.drain(..).map(|setting| setting.0));
        self.fill_all_but_policies(arguments);
    }

    pub(crate) fn fill_all_but_policies(&mut self, arguments: &mut PolicyArgs) {
        or_default(&mut arguments.state, &mut self.state);
        arguments.skip_unsupported |= self.skip_unsupported;
    }

    pub(crate) fn json_schema() -> String {
        let schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<Config>();
        format!("{:#}\n", schema.to_value())
    }
}

pub(crate) fn or_default<T>(given: &mut Vec<T>, default: &mut Vec<T>) {
    if given.is_empty() {
        given.append(default);
    }
}
