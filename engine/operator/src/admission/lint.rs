//! Lints a document that is being applied, and turns the findings into warnings for kubectl.

use std::collections::BTreeSet;
use std::sync::Arc;

use celgate::internal::Role;
use celgate::lint::Finding;
use celgate::{Engine, Interest, PluginLoader, Source, State};

use crate::client::{DynamicApi, resources};
use crate::lookups::Lookups;
use crate::policies::documents::Document;

/// How many CRDs are fetched for one document. Each costs a call within the request's deadline.
const MAX_CRDS: usize = 16;
/// How many pairs of a group and a resource are considered. Their number is quadratic in a rule's size.
const MAX_CRD_NAMES: usize = 1024;
/// How many findings are returned. The API server truncates warnings beyond 4,096 characters in all.
const MAX_FINDINGS: usize = 10;
/// How many of the fields that a rule overlooks are named in one warning.
const MAX_UNREAD_FIELDS: usize = 3;

/// Returns the lint warnings for `document`. `others` holds the plugins that the document may call
/// and, for an exception, the policies that it may name.
pub(super) fn warnings(
    document: &Document,
    others: &[Arc<Document>],
    loader: Option<Arc<dyn PluginLoader>>,
    lookups: &Lookups<'_>,
) -> Vec<String> {
    let references = document.spec()["policyRefs"].as_array().map_or(&[][..], Vec::as_slice);
    let is_relevant = |other: &&Arc<Document>| {
        other.is(Role::Plugin)
            || references.iter().any(|reference| reference["name"] == other.name())
    };
    let mut builder = Engine::builder();
    if let Some(loader) = loader {
        builder = builder.plugins(loader);
    }
    for other in others.iter().filter(is_relevant) {
        builder = builder.source(other.to_source());
    }
    let engine = builder.source(document.to_source()).build_leniently();
    let interests = [engine.interests(), engine.mutating_interests()].concat();
    let report = engine.lint(&fetch_crds(&interests, lookups));
    // `ineffective` findings are dropped. The compiler already warns about dangling references, and
    // unlike this engine it knows the packs' policies.
    let findings = Vec::from_iter(report.findings.iter().filter(|finding| {
        finding.silenced.is_none()
            && finding.check != "ineffective"
            && document.is_described_by(&engine.documents()[finding.document])
    }));
    let more = findings.len().saturating_sub(MAX_FINDINGS);
    let more = (more > 0).then(|| format!("`celgate lint` shows {more} more"));
    let notes = report.notes.into_iter().filter(|_| document.is(Role::Policy));
    findings.into_iter().take(MAX_FINDINGS).map(describe).chain(more).chain(notes).collect()
}

/// Fetches the CRDs of the resources in `interests`, for their schemas. A CRD that cannot be read
/// is skipped, and lint adds a note about the missing schema.
fn fetch_crds(interests: &[Interest], lookups: &Lookups<'_>) -> State {
    let names = interests.iter().flat_map(|interest| {
        let plurals = interest.resources.iter().filter_map(|resource| resource.split('/').next());
        let groups = interest.groups.iter().filter(|group| group.contains('.'));
        plurals.flat_map(move |plural| groups.clone().map(move |group| format!("{plural}.{group}")))
    });
    let is_name = |name: &String| {
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
    };
    let crds = DynamicApi::new(&lookups.cache.client, resources::custom_resource_definitions(), "");
    let mut state = State::default();
    for name in
        BTreeSet::from_iter(names.take(MAX_CRD_NAMES).filter(is_name)).into_iter().take(MAX_CRDS)
    {
        let found = lookups.wait(crds.get_opt(&name)).ok().flatten();
        let text = found.and_then(|crd| serde_json::to_string(&crd).ok());
        for manifest in
            text.into_iter().flat_map(|text| Source::new(&*name, text).manifests()).flatten()
        {
            state.add(&manifest);
        }
    }
    state
}

fn describe(finding: &Finding) -> String {
    let mut text = format!("[{}] ", finding.check);
    text.extend(finding.expression.iter().map(|path| format!("{path}: ")));
    text += &finding.diagnostic.message;
    let (shown, more) = finding.unread.split_at(finding.unread.len().min(MAX_UNREAD_FIELDS));
    if !shown.is_empty() {
        text += &format!(", but not {}", shown.join(", "));
    }
    if !more.is_empty() {
        text += &format!(" or {} more", more.len());
    }
    text.extend(finding.diagnostic.help.iter().map(|help| format!("; {help}")));
    text
}
