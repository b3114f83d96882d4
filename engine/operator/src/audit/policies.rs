//! Reads the policies that are stored in the cluster, once and without a watch.

use std::sync::Arc;

use celgate::internal::{Kind, Role};
use celgate::{Diagnostic, DocumentStatus, Engine, EngineBuilder, Named};

use super::error::ReadError;
use crate::Settings;
use crate::client::DynamicApi;
use crate::lookups::cache::ClusterCache;
use crate::policies::compiler::reason_to_ignore;
use crate::policies::documents::{Document, StoredDocument};
use crate::policies::kinds;

#[derive(Default)]
pub(super) struct StoredPolicies {
    pub(super) documents: Vec<Arc<Document>>,
    pub(super) errors: Vec<ReadError>,
}

/// Reads the ValidatingAdmissionPolicies and their bindings.
pub(super) async fn read_admission_policies(cache: &ClusterCache) -> StoredPolicies {
    let mut policies = StoredPolicies::default();
    for kind in kinds::run_by_api_server() {
        policies.add(list(cache, kind, kind.plural, "").await);
    }
    policies
}

/// Reads the ValidatingAdmissionPolicies, and everything that a webhook with `settings` would
/// enforce.
pub(super) async fn read_all(cache: &ClusterCache, settings: &Settings) -> StoredPolicies {
    let mut policies = read_admission_policies(cache).await;
    for kind in kinds::enabled(settings) {
        if kind.name == Kind::ANY {
            let templates = policies.documents.iter().filter(|it| it.constraint_kind().is_some());
            for plural in Vec::from_iter(templates.map(|it| it.name().to_owned())) {
                policies.add(list(cache, kind, &plural, "").await);
            }
            continue;
        }
        let namespaces = match kind.role() {
            Role::Shared if kind.namespaced => std::slice::from_ref(&settings.gatekeeper_namespace),
            Role::Exception => &settings.exception_namespaces[..],
            _ if kind.namespaced => &settings.watch_namespaces,
            _ => &[],
        };
        for namespace in namespaces {
            policies
                .add(optional_if(kind.mutates(), list(cache, kind, kind.plural, namespace).await));
        }
        if namespaces.is_empty() {
            let listed = list(cache, kind, kind.plural, "").await;
            // With no exception namespaces, exceptions are read only to warn that they are ignored.
            policies.add(optional_if(kind.mutates() || kind.role() == Role::Exception, listed));
        }
    }
    policies
}

/// Mutating policies are optional: without them a controller is judged by its template as it is
/// stored, and its Pods are audited either way.
fn optional_if<T>(
    is_optional: bool,
    listed: Result<Vec<T>, ReadError>,
) -> Result<Vec<T>, ReadError> {
    if is_optional { listed.or(Ok(Vec::new())) } else { listed }
}

/// Lists a kind in the first version that the cluster serves. A kind that is not installed
/// has no objects.
async fn list(
    cache: &ClusterCache,
    kind: &Kind,
    plural: &str,
    namespace: &str,
) -> Result<Vec<Arc<Document>>, ReadError> {
    let Kind { group, versions, .. } = *kind;
    let failed = |source| ReadError::Policies { resource: format!("{plural}.{group}"), source };
    let named = Named::Plural(plural.to_owned());
    for version in versions {
        let found = cache.discovery.find(&format!("{group}/{version}"), &named).await;
        let Some(found) = found.map_err(failed)? else { continue };
        let api = DynamicApi::new(&cache.client, found.resource.clone(), namespace);
        let objects = api.list().await.map_err(failed)?;
        return Ok(objects
            .into_iter()
            .map(|object| StoredDocument::new(object).document)
            .collect());
    }
    Ok(Vec::new())
}

impl StoredPolicies {
    fn add(&mut self, listed: Result<Vec<Arc<Document>>, ReadError>) {
        match listed {
            Ok(documents) => self.documents.extend(documents),
            Err(error) => self.errors.push(error),
        }
    }

    /// Builds an engine from `builder` and these documents. `local` describes the documents already
    /// in `builder`.
    pub(super) fn compile(
        self,
        mut builder: EngineBuilder,
        local: &[DocumentStatus],
        settings: &Settings,
    ) -> (Engine, Vec<Diagnostic>) {
        let mut diagnostics =
            Vec::from_iter(self.errors.iter().map(|error| Diagnostic::error(error.to_string())));
        for document in self.documents {
            match reason_to_ignore(&document, local, settings) {
                None => builder = builder.source(document.to_source()),
                Some(problem) => diagnostics.push(Diagnostic::warning(format!(
                    "the cluster's {} is passed over: {}",
                    document.display_name(),
                    problem.message
                ))),
            }
        }
        let engine = builder.build_leniently();
        diagnostics.extend_from_slice(engine.warnings());
        (engine, diagnostics)
    }
}
