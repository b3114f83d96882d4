//! What `lint` finds in a document that is being applied, as warnings for kubectl.

use std::collections::BTreeSet;
use std::sync::Arc;

use celgate::lint::Finding;
use celgate::{Engine, Interest, PluginLoader, Source, State};

use crate::client::dynamic::{self as api, Objects};
use crate::lookups::Lookups;
use crate::policies::documents::{Document, Role};

const MOST_DEFINITIONS: usize = 16;
/// The API server cuts warnings short once they pass 4,096 characters in all.
const MOST_FINDINGS: usize = 10;
const MOST_PLACES: usize = 3;

/// `others` are the plugins that it may call, and for an exception the policies that it may name.
pub(crate) fn warnings(
    document: &Document,
    others: &[Arc<Document>],
    loader: Option<Arc<dyn PluginLoader>>,
    lookups: &Lookups<'_>,
) -> Vec<String> {
    let references = document.spec()["policyRefs"].as_array().map_or(&[][..], Vec::as_slice);
    let bears_on_it = |other: &&Arc<Document>| {
        other.is(Role::Plugin) || references.iter().any(|named| named["name"] == other.name())
    };
    let sources = others.iter().filter(bears_on_it).map(|other| other.to_source());
    let builder = loader.into_iter().fold(Engine::builder(), |to, loader| to.plugins(loader));
    let builder = sources.chain([document.to_source()]).fold(builder, |to, it| to.source(it));
    let engine = builder.build_leniently();
    let report = engine.lint(&definitions(&engine.interests(), lookups));
    // Loading has said which references lead nowhere, and it knows the packs too.
    let findings = Vec::from_iter(report.findings.iter().filter(|finding| {
        finding.silenced.is_none()
            && finding.check != "ineffective"
            && document.is_subject_of(&engine.documents()[finding.document])
    }));
    let more = findings.len().saturating_sub(MOST_FINDINGS);
    let more = (more > 0).then(|| format!("`celgate lint` shows {more} more"));
    let notes = report.notes.into_iter().filter(|_| document.is(Role::Policy));
    findings.into_iter().take(MOST_FINDINGS).map(describe).chain(more).chain(notes).collect()
}

/// The CRDs of the resources that are named. One that cannot be had gets lint's own note.
fn definitions(interests: &[Interest], lookups: &Lookups<'_>) -> State {
    let names = interests.iter().flat_map(|interest| {
        let plurals = interest.resources.iter().filter_map(|resource| resource.split('/').next());
        let groups = interest.groups.iter().filter(|group| group.contains('.'));
        plurals.flat_map(move |plural| groups.clone().map(move |group| format!("{plural}.{group}")))
    });
    let is_name = |name: &String| {
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
    };
    let (version, plural) = ("apiextensions.k8s.io/v1", "customresourcedefinitions");
    let resource = api::resource(version, "CustomResourceDefinition", plural);
    let (stored, mut state) = (Objects::new(&lookups.state.client, resource, ""), State::default());
    for name in BTreeSet::from_iter(names.filter(is_name)).into_iter().take(MOST_DEFINITIONS) {
        let found = lookups.wait(stored.find(&name)).ok().flatten();
        let text = found.and_then(|definition| serde_json::to_string(&definition).ok());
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
    let (shown, more) = finding.unread.split_at(finding.unread.len().min(MOST_PLACES));
    if !shown.is_empty() {
        text += &format!(", but not {}", shown.join(", "));
    }
    if !more.is_empty() {
        text += &format!(" or {} more", more.len());
    }
    text.extend(finding.diagnostic.help.iter().map(|help| format!("; {help}")));
    text
}
