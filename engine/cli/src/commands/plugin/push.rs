//! `celgate plugin push`.

use std::io::Write;
use std::path::PathBuf;

use celgate::{Manifest, Source};
use celgate_wasm::Loader;
use clap::Args;
use serde_json::{Value, json};

use super::{Failure, OCI_SCHEME, failure};
use crate::output::print;

#[derive(Args)]
#[command(after_help = "Credentials are those of `docker login`.")]
pub(crate) struct Push {
    /// The module's file
    file: PathBuf,

    /// The destination, as HOST/REPOSITORY:TAG
    #[arg(value_name = "REF")]
    reference: String,

    /// Print the Plugin document for a cluster, with the limits and lookups of the one in the policy.yaml beside FILE
    #[arg(long)]
    document: bool,
}

impl Push {
    pub(super) fn run(self) -> Result<(), Failure> {
        let reference = self.reference.strip_prefix(OCI_SCHEME).unwrap_or(&self.reference);
        let document = self.document.then(|| self.plugin_document(reference)).transpose()?;
        let pinned = Loader::new()
            .push(&self.file, reference)
            .map_err(|reason| failure(format!("cannot push {}: {reason}", self.file.display())))?;
        let source = format!("{OCI_SCHEME}{pinned}");
        let Some(mut document) = document else {
            return Ok(print(|out| writeln!(out, "{source}"))?);
        };
        document["spec"]["source"] = source.into();
        let yaml = Manifest::from_serialize(&document)?.to_yaml()?;
        Ok(print(|out| out.write_all(yaml.as_bytes()))?)
    }

    /// The Plugin beside the module that has it as its source, or else a new one that is named after
    /// the repository.
    fn plugin_document(&self, reference: &str) -> Result<Value, Failure> {
        let policies = self.file.with_file_name("policy.yaml");
        let source = policies.exists().then(|| Source::read(&policies)).transpose()?;
        let module = self.file.canonicalize().ok();
        for manifest in source.into_iter().flat_map(Source::manifests) {
            let mut document: Value = manifest?.decode()?;
            let source = document["spec"]["source"].as_str().unwrap_or_default();
            let is_for_module = policies.with_file_name(source).canonicalize().ok() == module;
            if document["kind"] == "Plugin" && is_for_module {
                // The reference's own digest pins the module.
                document["spec"].as_object_mut().map(|spec| spec.remove("sha256"));
                return Ok(document);
            }
        }
        let last = reference.rsplit('/').next().unwrap_or_default();
        let name = last.split(':').next().unwrap_or_default().replace('_', "-");
        Ok(json!({"apiVersion": "celgate.dev/v1", "kind": "Plugin", "metadata": {"name": name}}))
    }
}
