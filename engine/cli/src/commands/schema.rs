//! `celgate schema`.

use std::io::Write;

use celgate::Diagnostic;
use clap::Args;

use crate::config::{Config, SCHEMA_NAME};
use crate::exit::{Failure, Status};
use crate::output::print;

#[derive(Args)]
pub(crate) struct Schema {
    /// The kind, such as ValidatingPolicy, or Config for .celgate.yaml
    #[arg(required_unless_present = "crds")]
    kind: Option<String>,

    /// Print the CustomResourceDefinitions of all kinds instead
    #[arg(long, conflicts_with = "kind")]
    crds: bool,
}

impl Schema {
    pub(crate) fn run(self) -> Result<Status, Failure> {
        let Some(wanted) = self.kind else {
            print(|out| out.write_all(celgate::custom_resource_definitions().as_bytes()))?;
            return Ok(Status::Clean);
        };
        let mut schemas = celgate::json_schemas();
        schemas.push((SCHEMA_NAME, Config::json_schema()));
        let Some((_, schema)) = schemas.iter().find(|(kind, _)| kind.eq_ignore_ascii_case(&wanted))
        else {
            let kinds = Vec::from_iter(schemas.iter().map(|(kind, _)| *kind)).join(", ");
            return Err(Diagnostic::error(format!(
                "there is no kind '{wanted}'; there are: {kinds}"
            ))
            .into());
        };
        print(|out| out.write_all(schema.as_bytes()))?;
        Ok(Status::Clean)
    }
}
