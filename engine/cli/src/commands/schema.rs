//! `celgate schema`.

use std::io::Write;

use celgate::Diagnostic;
use clap::Args;

use super::{Failure, Status};
use crate::output::print;

#[derive(Args)]
pub(crate) struct Schema {
    /// The kind, such as ValidatingPolicy
    kind: String,
}

impl Schema {
    pub(crate) fn run(self) -> Result<Status, Failure> {
        let schemas = celgate::json_schemas();
        let Some((_, schema)) =
            schemas.iter().find(|(kind, _)| kind.eq_ignore_ascii_case(&self.kind))
        else {
            let kinds = Vec::from_iter(schemas.iter().map(|(kind, _)| *kind)).join(", ");
            return Err(Diagnostic::error(format!(
                "there is no kind '{}'; there are: {kinds}",
                self.kind
            ))
            .into());
        };
        print(|out| out.write_all(schema.as_bytes()))?;
        Ok(Status::Clean)
    }
}
