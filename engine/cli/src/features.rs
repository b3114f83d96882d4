//! What a build says when it is asked for a Cargo feature that it lacks.

use celgate::Diagnostic;

/// Part of the library's error for a `Plugin` document in an engine with no plugin loader.
const NO_PLUGIN_RUNTIME: &str = "built without a plugin runtime";

/// The arguments of a command that this build lacks. It accepts any, so that the user is told of
/// the feature and not of an unknown option.
#[cfg(not(all(feature = "cluster", feature = "plugins")))]
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct IgnoredArgs {
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<std::ffi::OsString>,
}

#[cfg(not(all(feature = "cluster", feature = "plugins")))]
pub(crate) fn missing(feature: &str, usage: &str) -> crate::exit::Failure {
    let mut error = Diagnostic::error(format!(
        "`celgate {usage}` needs the Cargo feature `{feature}`, which this build lacks"
    ));
    error.help = Some(how_to_enable(feature));
    error.into()
}

/// Names the feature behind an error of the library, which does not know this crate's features.
pub(crate) fn help_for(diagnostic: &Diagnostic) -> Option<String> {
    let lacks_plugins =
        !cfg!(feature = "plugins") && diagnostic.message.contains(NO_PLUGIN_RUNTIME);
    lacks_plugins.then(|| how_to_enable("plugins"))
}

fn how_to_enable(feature: &str) -> String {
    format!("build celgate with `--features {feature}`, or without `--no-default-features`")
}
