//! `celgate eval`.

use std::io::Write;
use std::path::PathBuf;

use celgate::{Diagnostic, State};
use clap::Args;

use crate::exit::{Failure, Status};
use crate::inputs;
use crate::output::print;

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
}

impl Eval {
    pub(crate) fn run(self) -> Result<Status, Failure> {
        let print_value = |object| -> Result<(), Failure> {
            let value = celgate::evaluate(&self.expression, object)?;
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
