//! The policies that are stored in the cluster, read once.

use std::sync::Arc;

use celgate::{Diagnostic, DocumentStatus, Engine, EngineBuilder, Named};

use crate::Settings;
use crate::client::dynamic::{self as api, Objects};
use crate::lookups::cache::LiveState;
use crate::policies::compiler::set_aside;
use crate::policies::documents::{Document, Kind, Role, Stored};

const ADMISSION_GROUP: &str = "admissionregistration.k8s.io";
const VERSIONS: [&str; 3] = ["v1", "v1beta1", "v1alpha1"];

#[derive(Default)]
pub(super) struct Read {
    pub(super) documents: Vec<Arc<Document>>,
    pub(super) errors: Vec<String>,
}

/// The ValidatingAdmissionPolicies and their bindings.
pub(super) async fn of_kubernetes(state: &LiveState) -> Read {
    let mut read = Read::default();
    for plural in ["validatingadmissionpolicies", "validatingadmissionpolicybindings"] {
        read.add(list(state, ADMISSION_GROUP, plural, "").await);
    }
    read
}

/// Those, and what a webhook with these settings would enforce.
pub(super) async fn all(state: &LiveState, settings: &Settings) -> Read {
    let mut read = of_kubernetes(state).await;
    for kind in Kind::enabled(settings) {
        let namespaces = match kind.role {
            Role::Exception => &settings.exception_namespaces[..],
            _ if kind.namespaced => &settings.watch_namespaces,
            _ => &[],
        };
        for namespace in namespaces {
            read.add(list(state, kind.group, kind.plural, namespace).await);
        }
        if namespaces.is_empty() {
            let listed = list(state, kind.group, kind.plural, "").await;
            // These exceptions are read only to say that they do not count.
            read.add(if kind.role == Role::Exception { listed.or(Ok(Vec::new())) } else { listed });
        }
    }
    read
}

/// A resource that is not installed has no objects.
async fn list(
    state: &LiveState,
    group: &str,
    plural: &str,
    namespace: &str,
) -> Result<Vec<Arc<Document>>, String> {
    for version in VERSIONS {
        let (api_version, named) = (format!("{group}/{version}"), Named::Plural(plural.to_owned()));
        let found = state.discovery.find(&api_version, &named).await;
        let found = found.map_err(|cause| format!("cannot read {plural}.{group}: {cause}"))?;
        let Some(found) = found else { continue };
        let objects = Objects::new(&state.client, found.resource.clone(), namespace).list().await;
        let name = api::qualified_name(&found.resource);
        let objects = objects.map_err(|cause| format!("cannot read {name}: {cause}"))?;
        return Ok(objects.into_iter().map(|object| Stored::new(object).document).collect());
    }
    Ok(Vec::new())
}

impl Read {
    fn add(&mut self, listed: Result<Vec<Arc<Document>>, String>) {
        match listed {
            Ok(documents) => self.documents.extend(documents),
            Err(cause) => self.errors.push(cause),
        }
    }

    pub(super) fn compile(
        self,
        mut builder: EngineBuilder,
        taken: &[DocumentStatus],
        settings: &Settings,
    ) -> (Engine, Vec<Diagnostic>) {
        let mut diagnostics = Vec::from_iter(self.errors.into_iter().map(Diagnostic::error));
        for document in self.documents {
            match set_aside(&document, taken, settings) {
                None => builder = builder.source(document.to_source()),
                Some(problem) => diagnostics.push(Diagnostic::warning(format!(
                    "the cluster's {} is passed over: {}",
                    document.title(),
                    problem.message
                ))),
            }
        }
        let engine = builder.build_leniently();
        diagnostics.extend_from_slice(engine.warnings());
        (engine, diagnostics)
    }
}
