//! `celgate plugin inspect`.

use std::io::{self, Write};
use std::path::PathBuf;

use celgate::PluginSource;
use celgate_wasm::{Inspection, Loader};
use clap::Args;

use super::{Failure, OCI_SCHEME, failure};
use crate::output::print;
use crate::output::terminal::printable;

#[derive(Args)]
pub(crate) struct Inspect {
    /// A module's file, or oci://HOST/REPOSITORY:TAG
    #[arg(value_name = "FILE")]
    module: PathBuf,
}

impl Inspect {
    pub(super) fn run(self) -> Result<(), Failure> {
        let written = self.module.to_string_lossy();
        let source = match written.strip_prefix(OCI_SCHEME) {
            Some(reference) => PluginSource::Oci(reference.to_owned()),
            None => PluginSource::File(self.module.clone()),
        };
        let inspection = Loader::new().inspect(source);
        let inspection =
            inspection.map_err(|reason| failure(format!("the plugin does not load: {reason}")))?;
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
        writeln!(out, "{label:<11}{}", printable(values.first().map_or("none", String::as_str)))?;
        for value in values.iter().skip(1) {
            writeln!(out, "{:<11}{}", "", printable(value))?;
        }
    }
    Ok(())
}
