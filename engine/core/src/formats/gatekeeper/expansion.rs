//! Compiles an ExpansionTemplate.

use serde::Deserialize;

use super::config::GroupVersionKind;
use super::constraint::Action;
use super::matching::{ApplyTo, Match};
use crate::document::join_api_version;
use crate::formats::common::{CompileContext, Environments, spec_path};
use crate::policy::{Expansion, GeneratedKind};
use crate::schema::{Kinds, english_plural};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ExpansionSpec {
    apply_to: Vec<ApplyTo>,
    template_source: String,
    #[serde(rename = "generatedGVK")]
    generated: GroupVersionKind,
    enforcement_action: Option<Action>,
}

pub(super) fn compile(context: &mut CompileContext<'_>, environments: &mut Environments) {
    let Some(document) = context.document::<ExpansionSpec>() else { return };
    let written = document.spec;
    let template = Vec::from_iter(written.template_source.split('.').map(str::to_owned));
    if template.iter().any(String::is_empty) {
        context.error(&spec_path("templateSource"), "must be a path such as `spec.template`");
    }
    let GroupVersionKind { group, version, kind } = written.generated;
    let kinds = Kinds::default();
    let built_in = kinds.of_kind(&join_api_version(&group, &version), &kind);
    let plural = built_in.map_or_else(|| english_plural(&kind), |it| it.plural.to_owned());
    let expansion = Expansion {
        name: document.metadata.name,
        parents: Match::default().rules_within(context, &written.apply_to),
        template,
        generated: GeneratedKind { group, version, kind, plural },
        actions: written.enforcement_action.map(Action::to_set),
    };
    let all = &mut environments.gatekeeper.expansions;
    all.push(expansion);
    let own = &all[all.len() - 1];
    if Expansion::leading_to(all, &own.parents).iter().any(|it| it.name == own.name) {
        context.error(&spec_path("generatedGVK"), "leads back to a kind in `applyTo`");
    }
    if context.first_error().is_some() {
        all.pop();
    }
}
