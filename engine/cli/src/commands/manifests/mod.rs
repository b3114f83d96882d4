//! What `check` and `mutate` share: the files, and the requests that are made of them. Each file also
//! counts as state.

mod judge;
mod run;

use std::path::{Path, PathBuf};

use celgate::{Diagnostic, Operation};
use clap::Args;
use clap::builder::NonEmptyStringValueParser as NonEmpty;

pub(super) use self::run::{CheckedDocument, Run};
use crate::config::{Config, ConfigArgs, or_default};
use crate::inputs::PolicyArgs;
use crate::outbound::OutboundArgs;
use crate::repository::{Filter, Selection};

#[derive(Args)]
pub(super) struct ManifestArgs {
    /// Files or folders of manifests; `-` is stdin
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Take the objects as they are written, without the API server's defaults and clean-up
    #[arg(long)]
    as_written: bool,

    #[command(flatten)]
    config: ConfigArgs,

    #[command(flatten)]
    files: FileArgs,

    #[command(flatten)]
    request: RequestArgs,

    #[command(flatten)]
    pub(super) policies: PolicyArgs,

    #[command(flatten)]
    outbound: OutboundArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Files")]
struct FileArgs {
    /// Leave out these files or folders, written as in .gitignore
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// Also leave out what .gitignore files name
    #[arg(long)]
    gitignore: bool,

    /// Build kustomizations and charts with kustomize or kubectl, and helm, and judge what they give
    #[arg(long)]
    render: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Request")]
struct RequestArgs {
    /// The user who makes the request [default: celgate]
    #[arg(long = "as", value_name = "USER", value_parser = NonEmpty::new())]
    user: Option<String>,

    /// A group that the --as user belongs to
    #[arg(long = "as-group", value_name = "GROUP", value_parser = NonEmpty::new())]
    groups: Vec<String>,

    /// The namespace for objects that do not set one [default: default]
    #[arg(short, long, value_parser = NonEmpty::new())]
    namespace: Option<String>,

    /// CREATE, UPDATE, DELETE or CONNECT [default: CREATE]
    #[arg(long, value_name = "OPERATION")]
    operation: Option<Operation>,

    /// The previous objects; each manifest then replaces the one with its kind and name, as `kubectl replace` does, with no merge
    #[arg(long, value_name = "PATH")]
    old: Vec<PathBuf>,
}

impl ManifestArgs {
    /// Fills in the options that were not given. Gives the rest of the configuration, and the
    /// options that choose the files.
    pub(super) fn apply_config(&mut self) -> Result<(Config, Selection), Diagnostic> {
        let mut config = self.config.load()?;
        config.fill(&mut self.policies);
        let ManifestArgs { paths, request, files, policies, .. } = self;
        request.namespace = request.namespace.take().or(config.namespace.take());
        if request.user.is_none() {
            request.user = config.user.take();
            or_default(&mut request.groups, &mut config.groups);
        }
        policies.check_stdin(paths.iter().chain(&request.old))?;
        if !request.old.is_empty() && request.operation.is_some_and(|it| it != Operation::Update) {
            return Err(Diagnostic::error(
                "--old makes the operation UPDATE, so leave --operation out",
            ));
        }

        let mut filter = Filter::default();
        filter.exclude(&config.folder, &config.exclude)?;
        filter.exclude(Path::new(""), &files.exclude)?;
        if files.gitignore || config.gitignore {
            filter.honour_gitignore();
        }
        let render_in = (files.render || config.render).then(|| request.namespace().to_owned());
        Ok((config, Selection { filter, render_in }))
    }
}

impl RequestArgs {
    fn namespace(&self) -> &str {
        self.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or("default")
    }
}
