//! What the admission of Gatekeeper's documents takes from the others that the cluster holds.

use std::sync::Arc;

use celgate::internal::Role;
use celgate_webhook::components::RequestError;

use crate::client::DynamicApi;
use crate::conditions::Reason;
use crate::lookups::Lookups;
use crate::policies::compiler::{CompiledPolicies, Compiler};
use crate::policies::documents::{Document, StoredDocument};
use crate::policies::kinds::{self, CONSTRAINT_GROUP, TEMPLATE_GROUP};

/// The documents that `document` builds on, or for a template its constraints.
pub(super) fn related(
    document: &Document,
    compiler: &Compiler,
    lookups: &Lookups<'_>,
) -> Result<Vec<Arc<Document>>, RequestError> {
    let is_related = |other: &Arc<Document>| match other.group() {
        TEMPLATE_GROUP => false,
        CONSTRAINT_GROUP => document.constraint_kind() == Some(other.kind_name()),
        _ => other.is(Role::Shared) && other.kind_name() != document.kind_name(),
    };
    let stored = compiler.documents.all().unwrap_or_default().into_iter().map(|it| it.document);
    let mut related = Vec::from_iter(stored.filter(is_related));
    if document.group() == CONSTRAINT_GROUP
        && let Some(kind) = kinds::find(TEMPLATE_GROUP, "ConstraintTemplate")
    {
        // The watch may lag, and one `kubectl apply` can change a template and then its constraint.
        let templates = DynamicApi::new(&lookups.cache.client, kinds::resource(kind), "");
        let template = lookups.wait(templates.get_opt(&document.kind_name().to_lowercase()));
        let template = template.map_err(|error| RequestError::Unavailable(error.to_string()))?;
        related.extend(template.map(|it| StoredDocument::new(it).document));
    }
    Ok(related)
}

/// For a template, a warning about each of its constraints that would no longer load. It is no
/// denial, since the same `kubectl apply` may go on to change them.
pub(super) fn broken_constraints(compiled: &CompiledPolicies, compiler: &Compiler) -> Vec<String> {
    let constraints = compiled.documents.iter().filter(|it| it.group() == CONSTRAINT_GROUP);
    let warnings = constraints.filter_map(|constraint| {
        let problem = compiled.status_of(constraint, &compiler.settings).err()?;
        (problem.reason == Reason::Invalid).then(|| {
            let name = constraint.name();
            format!("the constraint '{name}' is now an error wherever it matches: {problem}")
        })
    });
    warnings.collect()
}
