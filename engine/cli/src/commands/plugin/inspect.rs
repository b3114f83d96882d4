//! `celgate plugin inspect`.

use std::io::{self, Write};
use std::path::PathBuf;

use celgate::PluginSource;
use celgate_wasm::{Inspection, Loader};
use clap::Args;

use super::{Failure, OCI_SCHEME, failure, failure_with_help};
use crate::output::print;
use crate::output::terminal::sanitize;

const REFERENCE_HELP: &str = "a module in a registry is written oci://HOST/REPOSITORY:TAG";

#[derive(Args)]
pub(crate) struct Inspect {
    /// A module's file, or oci://HOST/REPOSITORY:TAG
    #[arg(value_name = "FILE")]
    module: PathBuf,
}

impl Inspect {
    pub(super) fn run(self) -> Result<(), Failure> {
        let given = self.module.to_string_lossy();
        let source = match given.strip_prefix(OCI_SCHEME) {
            Some(reference) => PluginSource::Oci(reference.to_owned()),
            None => PluginSource::File(self.module.clone()),
        };
        // A missing file with a colon is probably a reference in another spelling: `push` takes one
        // without the scheme, and Kubewarden writes `registry://`.
        let may_be_reference =
            matches!(source, PluginSource::File(_)) && given.contains(':') && !self.module.exists();
        let inspection = Loader::new().inspect(source).map_err(|reason| {
            let message = format!("the plugin does not load: {reason}");
            match may_be_reference {
                true => failure_with_help(message, REFERENCE_HELP),
                false => failure(message),
            }
        })?;
        Ok(print(|out| write(out, &inspection))?)
    }
}

pub(super) fn write(out: &mut impl Write, inspection: &Inspection) -> io::Result<()> {
    let signatures = inspection.functions.iter().map(|function| {
        format!("{}({}) -> {}", function.name, function.parameters.join(", "), function.result)
    });
    let rows = [
        ("sha256", vec![inspection.sha256.clone()]),
        ("size", vec![format!("{} KiB", inspection.size.div_ceil(1024))]),
        ("protocol", vec![inspection.protocol.to_owned()]),
        ("checks", inspection.checks.clone()),
        ("functions", signatures.collect()),
        ("imports", inspection.imports.clone()),
    ];
    for (label, values) in rows {
        writeln!(out, "{label:<11}{}", sanitize(values.first().map_or("none", String::as_str)))?;
        for value in values.iter().skip(1) {
            writeln!(out, "{:<11}{}", "", sanitize(value))?;
        }
    }
    Ok(())
}
