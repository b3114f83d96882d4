//! The Config and SyncSets: which namespaces are left alone, and which kinds are in the inventory.

use celgate_cel::Path;
use serde::Deserialize;

use super::matching::check_globs;
use crate::document::join_api_version;
use crate::formats::common::spec::Anything;
use crate::formats::common::{CompileContext, Environments, spec_path};

#[derive(Default)]
pub(super) struct Config {
    exclusions: Vec<Exclusion>,
    /// API versions and kinds.
    pub(super) synced: Vec<(String, String)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(dead_code, reason = "some fields configure Gatekeeper's own processes")]
struct ConfigSpec {
    #[serde(default, rename = "match")]
    exclusions: Vec<Exclusion>,
    sync: Option<SyncSpec>,
    validation: Option<Anything>,
    readiness: Option<Anything>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Exclusion {
    #[serde(default)]
    excluded_namespaces: Vec<String>,
    #[serde(default)]
    processes: Vec<Process>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Process {
    Audit,
    Webhook,
    MutationWebhook,
    Sync,
    #[serde(rename = "*")]
    All,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct SyncSpec {
    #[serde(default)]
    sync_only: Vec<GroupVersionKind>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SyncSetSpec {
    #[serde(default)]
    gvks: Vec<GroupVersionKind>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct GroupVersionKind {
    #[serde(default)]
    pub(super) group: String,
    pub(super) version: String,
    pub(super) kind: String,
}

impl Config {
    /// Globs.
    pub(super) fn excluded_from(&self, process: Process) -> Vec<String> {
        let applies =
            |it: &&Exclusion| [process, Process::All].iter().any(|p| it.processes.contains(p));
        self.exclusions
            .iter()
            .filter(applies)
            .flat_map(|it| it.excluded_namespaces.clone())
            .collect()
    }

    fn sync(&mut self, kinds: Vec<GroupVersionKind>) {
        let typed = kinds.into_iter().map(|it| (join_api_version(&it.group, &it.version), it.kind));
        self.synced.extend(typed);
    }
}

/// An invalid Config excludes nothing.
pub(super) fn config(context: &mut CompileContext<'_>, environments: &mut Environments) {
    let Some(document) = context.document::<Option<ConfigSpec>>() else { return };
    if document.metadata.name != "config" {
        let problem = "must be `config`, the only one that Gatekeeper reads";
        return context.error(&Path::of_keys("metadata.name"), problem);
    }
    let Some(written) = document.spec else { return };
    for (index, exclusion) in written.exclusions.iter().enumerate() {
        let path = spec_path("match").index(index).key("excludedNamespaces");
        check_globs(context, &exclusion.excluded_namespaces, &path);
    }
    if context.first_error().is_none() {
        let config = &mut environments.gatekeeper.config;
        config.exclusions.extend(written.exclusions);
        config.sync(written.sync.map_or(Vec::new(), |sync| sync.sync_only));
    }
}

pub(super) fn sync_set(context: &mut CompileContext<'_>, environments: &mut Environments) {
    let written = context.document::<SyncSetSpec>().map_or(Vec::new(), |it| it.spec.gvks);
    environments.gatekeeper.config.sync(written);
}
