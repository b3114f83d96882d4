//! Which kinds a template's `data.inventory` needs.
//!
//! Gatekeeper fills it with the kinds that are synced. celgate lists only those that the Rego may
//! read, and needs the list of synced kinds only where the Rego computes a kind.

use std::collections::{BTreeMap, BTreeSet};

use celgate_cel::Path;
use serde::Deserialize;

use super::Shared;
use super::config::Process;
use super::template::Template;
use crate::document::{join_api_version, split_api_version};
use crate::formats::common::CompileContext;
use crate::lookup::RegoRead;
use crate::policy::{InventoryKind, Projection};
use crate::schema::Kinds;

const REQUIRES_SYNC_DATA: &str = "metadata.gatekeeper.sh/requires-sync-data";

#[derive(Deserialize)]
struct Requirement {
    groups: Vec<String>,
    versions: Vec<String>,
    kinds: Vec<String>,
}

pub(super) fn kinds(
    context: &mut CompileContext<'_>,
    shared: &Shared,
    template: &Template,
    reads: &[RegoRead],
) -> Vec<InventoryKind> {
    let mut found: BTreeMap<(String, String), Projection> = BTreeMap::new();
    for read in reads.iter().filter(|it| it.path[0].as_deref() == Some("data")) {
        // What follows `data.inventory.cluster`, or `data.inventory.namespace[NAMESPACE]`.
        let (typed, is_whole) = match read.path.get(2).map(Option::as_deref) {
            Some(Some("cluster")) => (&read.path[3..], read.is_whole),
            Some(Some("namespace")) => (read.path.get(4..).unwrap_or_default(), read.is_whole),
            Some(Some(_)) => continue,
            Some(None) => (&[][..], true),
            None => (&[][..], read.is_whole),
        };
        if typed.len() < 2 && !is_whole {
            continue;
        }
        let [api_version, kind] = [0, 1].map(|index| typed.get(index).and_then(Option::as_deref));
        let candidates = candidates(shared, template, api_version, kind);
        if candidates.is_none() {
            let problem =
                "has a template that reads kinds from `data.inventory` without naming them";
            let help = "list them in a SyncSet, and load that too".to_owned();
            context.report(context.at(&Path::of_keys("kind"), problem).with_help(help));
            return Vec::new();
        }
        for candidate in candidates.into_iter().flatten() {
            found
                .entry(candidate)
                .or_default()
                .insert(typed.get(3..).unwrap_or_default(), is_whole);
        }
    }
    let excluded_namespaces = shared.config.excluded_from(Process::Sync);
    let kinds = found.into_iter().map(|((api_version, kind), fields)| InventoryKind {
        api_version,
        kind,
        fields,
        excluded_namespaces: excluded_namespaces.clone(),
    });
    kinds.collect()
}

/// The API versions and kinds that a read can reach, or `None` if nothing tells them.
fn candidates(
    shared: &Shared,
    template: &Template,
    api_version: Option<&str>,
    kind: Option<&str>,
) -> Option<BTreeSet<(String, String)>> {
    let is_read = |(own_version, own_kind): &(String, String)| {
        api_version.is_none_or(|it| it == own_version) && kind.is_none_or(|it| it == own_kind)
    };
    if let Some(suite) = &shared.suite {
        return Some(suite.inventory.iter().filter(|it| is_read(it)).cloned().collect());
    }
    let built_in = Kinds::built_in();
    // A cluster serves alpha and beta versions only on request.
    let stable =
        built_in.iter().filter(|it| Some(it.kind) == kind && !it.version.contains(['a', 'b']));
    let named = api_version.zip(kind).into_iter().chain(stable.map(|it| (it.api_version, it.kind)));
    let named = named.map(|(api_version, kind)| (api_version.to_owned(), kind.to_owned()));
    let synced = [shared.config.synced.clone(), required(template)].concat();
    let has_synced = !synced.is_empty();
    let all = BTreeSet::from_iter(named.chain(synced).filter(is_read));
    let is_served = |(api_version, kind): &(String, String)| {
        let group = split_api_version(api_version).0;
        group.contains('.') && !built_in.iter().any(|it| it.group == group)
            || built_in.iter().any(|it| it.api_version == api_version && it.kind == kind)
            || group.ends_with(".k8s.io") && !built_in.iter().any(|it| it.kind == kind)
    };
    (has_synced || !all.is_empty()).then(|| all.into_iter().filter(is_served).collect())
}

/// The kinds in the annotation with which the library's templates say what to sync.
fn required(template: &Template) -> Vec<(String, String)> {
    let text = template.manifest.node().text_at(&["metadata", "annotations", REQUIRES_SYNC_DATA]);
    let listed: Vec<Vec<Requirement>> =
        serde_json::from_str(text.trim().trim_matches('"')).unwrap_or_default();
    let mut all = Vec::new();
    for Requirement { groups, versions, kinds } in listed.iter().flatten() {
        for api_version in
            groups.iter().flat_map(|group| versions.iter().map(|it| join_api_version(group, it)))
        {
            all.extend(kinds.iter().map(|kind| (api_version.clone(), kind.clone())));
        }
    }
    all
}
