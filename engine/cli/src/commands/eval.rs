//! `celgate eval`.

use std::io::Write;
use std::path::PathBuf;
use std::time::SystemTime;

use celgate::{Diagnostic, Engine, Severity, State};
use clap::Args;

use crate::exit::{Failure, Status};
use crate::inputs::{self, PolicyArgs};
use crate::outbound::{Lifetime, OutboundArgs};
use crate::output::{print, terminal};

#[derive(Args)]
pub(crate) struct Eval {
    /// The expression, such as 'object.spec.containers.map(c, c.image)'
    #[arg(allow_hyphen_values = true)]
    expression: String,

    /// A YAML or JSON file; the expression runs with each document as `object`; `-` is stdin
    #[arg(long, value_name = "FILE")]
    object: Option<PathBuf>,

    /// Apply the API server's defaults and clean-up first, as `check` does
    #[arg(long, requires = "object")]
    as_cluster: bool,

    /// A file or folder with Plugins, whose functions the expression can then call
    #[arg(short = 'p', long = "policy", value_name = "PATH")]
    policies: Vec<PathBuf>,

    /// Manifests that answer lookups
    #[arg(long, value_name = "PATH")]
    state: Vec<PathBuf>,

    /// Fix the clock, as in 2030-01-31T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = inputs::parse_time)]
    now: Option<SystemTime>,

    #[command(flatten)]
    outbound: OutboundArgs,
}

impl Eval {
    pub(crate) fn run(self) -> Result<Status, Failure> {
        let context = self.context()?;
        let print_value = |object| -> Result<(), Failure> {
            let value = match &context {
                None => celgate::evaluate(&self.expression, object)?,
                Some((engine, state)) => {
                    let evaluated = engine.evaluate(&self.expression, object, state)?;
                    evaluated.log.iter().for_each(|line| terminal::note(line));
                    evaluated.value?
                }
            };
            Ok(print(|out| writeln!(out, "{value}"))?)
        };
        let Some(file) = &self.object else {
            return print_value(None)
                .map(|()| Status::Clean)
                .map_err(|failure| self.suggest_object_option(failure));
        };
        let source = inputs::read(file)?;
        let empty = Diagnostic::error(format!("no document was found in {}", source.name()));
        let documents = if self.as_cluster { source.manifests() } else { source.whole_documents() };
        let mut documents = documents.into_iter().collect::<Result<Vec<_>, _>>()?;
        if documents.is_empty() {
            return Err(empty.into());
        }
        if self.as_cluster {
            let mut state = State::default();
            for document in &documents {
                document.require_object()?;
                state.add(document);
            }
            documents = documents
                .iter()
                .map(|document| state.as_admitted(document))
                .collect::<Result<_, _>>()?;
        }
        documents.iter().try_for_each(|document| print_value(Some(document)))?;
        Ok(Status::Clean)
    }

    /// The plugins and the state. `None` if no option gives any, so that a lookup is an error and
    /// does not look like an empty cluster.
    fn context(&self) -> Result<Option<(Engine, State)>, Failure> {
        let state = self.outbound.state(Lifetime::OneRun)?;
        let has_hosts = !self.outbound.allowed_hosts.is_empty();
        if self.policies.is_empty() && self.state.is_empty() && self.now.is_none() && !has_hosts {
            return Ok(None);
        }
        let options = PolicyArgs {
            policies: self.policies.clone(),
            packs: Vec::new(),
            settings: Vec::new(),
            skip_unsupported: true,
            state: self.state.clone(),
            now: self.now,
        };
        options.check_stdin(&self.object)?;
        let builder =
            if options.has_no_policies() { Engine::builder() } else { options.builder()? };
        // A strict build would refuse a Plugin that has no policy yet.
        let engine = builder.build_leniently();
        let errors = engine.warnings().iter().filter(|it| it.severity == Severity::Error);
        match Vec::from_iter(errors.cloned()) {
            errors if errors.is_empty() => Ok(Some((engine, options.load_state(state)?))),
            errors => Err(Failure(errors)),
        }
    }

    /// Adds a hint about `--object`. Without the option, reading a field of `object` fails with "no
    /// such key", which hides the cause.
    fn suggest_object_option(&self, mut failure: Failure) -> Failure {
        // Only compile errors have a location, and the option would not fix those.
        for error in failure.0.iter_mut().filter(|error| error.location.is_none()) {
            if self.expression.contains("object") {
                error.help = Some("`object` is null; give one with --object FILE".to_owned());
            }
        }
        failure
    }
}
