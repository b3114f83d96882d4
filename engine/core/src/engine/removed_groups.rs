//! Objects of an API group that Kubernetes has removed. No rule lists it and no cluster serves it,
//! so such an object would match nothing and look allowed.

use celgate_cel::Path;

use super::{Engine, Simulation};
use crate::apiserver::State;
use crate::decision::Decision;
use crate::document::Diagnostic;
use crate::document::edit::Edit;
use crate::lookup::Cluster;
use crate::request::Request;

pub(super) const REMOVED_GROUPS: [&str; 3] =
    ["extensions", "settings.k8s.io", "auditregistration.k8s.io"];

impl Engine {
    /// The object's denial in its own group or in the one that succeeded it, or else an error.
    pub(super) fn judge_removed(
        &self,
        request: &Request,
        state: &State,
        cluster: &dyn Cluster,
    ) -> Result<Decision<'_>, Diagnostic> {
        let manifest = &request.manifest;
        let removed = format!("Kubernetes has removed the API group {}", manifest.group());
        let successor = match manifest.kind() {
            "DaemonSet" | "Deployment" | "ReplicaSet" => Some("apps/v1"),
            "Ingress" | "NetworkPolicy" => Some("networking.k8s.io/v1"),
            _ => None,
        };
        for api_version in successor.into_iter().chain([manifest.api_version()]) {
            let mut node = manifest.to_node();
            node.put("apiVersion", api_version);
            let request = Request { manifest: manifest.with_node(node), ..request.clone() };
            if let Ok(mut decision) =
                (Simulation { engine: self, request: &request, state, cluster }).judge()
                && !decision.allowed()
            {
                decision.assumptions.push(format!(
                    "{removed}, so its {} is judged as {api_version}",
                    manifest.kind()
                ));
                return Ok(decision);
            }
        }
        let error =
            Diagnostic::error(format!("{removed}, so no cluster accepts this {}", manifest.kind()));
        Err(error
            .at(manifest.locate_field(&Path::of_keys("apiVersion")))
            .with_help(successor.map(|successor| format!("move it to {successor}"))))
    }
}
