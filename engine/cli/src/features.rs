//! What a build says when it is asked for a Cargo feature that it lacks.

use celgate::Diagnostic;

/// Each feature, whether this build has it, and part of the library's error where it is needed.
const FEATURES: [(&str, bool, &str); 2] = [
    ("plugins", cfg!(feature = "plugins"), "built without a plugin runtime"),
    ("rego", cfg!(feature = "rego"), "built without a Rego interpreter"),
];

/// The arguments of a command that this build lacks. It accepts any, so that the user is told of
/// the feature and not of an unknown option.
#[cfg(not(all(feature = "cluster", feature = "plugins")))]
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct IgnoredArgs {
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<std::ffi::OsString>,
}

#[cfg(not(all(feature = "cluster", feature = "plugins", feature = "signatures")))]
pub(crate) fn missing(feature: &str, usage: &str) -> Diagnostic {
    let mut error = Diagnostic::error(format!(
        "`celgate {usage}` needs the Cargo feature `{feature}`, which this build lacks"
    ));
    error.help = Some(how_to_enable(feature));
    error
}

/// Names the feature behind an error of the library, which does not know this crate's features.
pub(crate) fn help_for(diagnostic: &Diagnostic) -> Option<String> {
    let mut lacked = FEATURES.iter().filter(|(_, is_built, _)| !is_built);
    lacked.find(|(.., error)| diagnostic.message.contains(error)).map(|it| how_to_enable(it.0))
}

fn how_to_enable(feature: &str) -> String {
    format!("build celgate with `--features {feature}`, or without `--no-default-features`")
}
