//! Makes the CRD for the constraints of each ConstraintTemplate, as Gatekeeper's controller would.
//!
//! The CRDs have no schema, since celgate's webhook checks each constraint against its template.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use kube::Client;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::documents::Document;
use super::kinds::{CONSTRAINT_GROUP, TEMPLATE_GROUP};
use crate::client::{self, ApiError, DynamicApi, resources};
use crate::conditions::{Problem, Reason};

/// How soon a CRD that was deleted or edited is put back.
const RECHECK_INTERVAL: Duration = Duration::from_secs(30);

/// When the CRD of each template was last seen in order, by the template's UID and generation.
#[derive(Default)]
pub(crate) struct ConstraintCrds(HashMap<(String, i64), Instant>);

impl ConstraintCrds {
    /// Fails until the constraints of `template` can be created. Any other document needs nothing.
    pub(super) async fn reconcile(
        &mut self,
        client: &Client,
        template: &Document,
    ) -> Result<(), Problem> {
        let Some(kind) = template.constraint_kind() else { return Ok(()) };
        let key = (template.uid().to_owned(), template.generation());
        self.0.retain(|_, seen| seen.elapsed() < RECHECK_INTERVAL);
        if self.0.contains_key(&key) {
            return Ok(());
        }
        let cause = match client::promptly(apply(client, template, kind)).await {
            Ok(None) => {
                self.0.insert(key, Instant::now());
                return Ok(());
            }
            Ok(Some(cause)) => cause,
            Err(error) => error.to_string(),
        };
        Err(Problem::new(
            Reason::UnknownResource,
            format!("the kind {kind} is not served: {cause}"),
        ))
    }
}

/// Gives the reason if the CRD is not yet served.
async fn apply(
    client: &Client,
    template: &Document,
    kind: &str,
) -> Result<Option<String>, ApiError> {
    let crds = DynamicApi::new(client, resources::custom_resource_definitions(), "");
    let name = format!("{}.{CONSTRAINT_GROUP}", template.name());
    let spec = spec(template, kind);
    let stored = match crds.get_opt(&name).await? {
        Some(crd) if ["names", "versions"].iter().all(|it| crd.data["spec"][it] == spec[it]) => crd,
        // One that Gatekeeper made has the parameters of the template as it was then.
        Some(_) => {
            let mut patch = json!({"spec": spec});
            // A null removes those that the template no longer has.
            patch["spec"]["names"]["shortNames"] = spec["names"]["shortNames"].clone();
            let patch = Patch::Merge(patch);
            client::call(crds.api.patch(&name, &PatchParams::default(), &patch)).await?
        }
        None => {
            let owner = json!({
                "apiVersion": format!("{TEMPLATE_GROUP}/v1"),
                "kind": template.kind_name(),
                "name": template.name(),
                "uid": template.uid(),
            });
            let labels = json!({"gatekeeper.sh/constraint": "yes"});
            let metadata = json!({"name": name, "labels": labels, "ownerReferences": [owner]});
            crds.create(json!({"metadata": metadata, "spec": spec})).await?
        }
    };
    let conditions = stored.data["status"]["conditions"].as_array().map_or(&[][..], Vec::as_slice);
    let refusal =
        conditions.iter().find(|it| it["type"] == "NamesAccepted" && it["status"] == "False");
    let cause = refusal.and_then(|it| it["message"].as_str()).unwrap_or("its CRD is not ready yet");
    Ok((!client::is_established(&stored) || stored.metadata.deletion_timestamp.is_some())
        .then(|| cause.to_owned()))
}

fn spec(template: &Document, kind: &str) -> Value {
    let column = |name, kind, path| json!({"name": name, "type": kind, "jsonPath": path});
    let versions = ["v1beta1", "v1alpha1", "v1"].map(|name| {
        json!({
            "name": name,
            "served": true,
            "storage": name == "v1beta1",
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            "subresources": {"status": {}},
            "additionalPrinterColumns": [
                column("Ready", "string", ".status.conditions[?(@.type==\"Ready\")].status"),
                column("Reason", "string", ".status.conditions[?(@.type==\"Ready\")].reason"),
                column("Action", "string", ".status.action"),
                column("Violations", "integer", ".status.totalViolations"),
                column("Age", "date", ".metadata.creationTimestamp"),
            ],
        })
    });
    let mut names = json!({
        "kind": kind,
        "listKind": format!("{kind}List"),
        "plural": template.name(),
        "singular": template.name(),
        "categories": ["constraint", "constraints"],
    });
    let short_names = &template.spec()["crd"]["spec"]["names"]["shortNames"];
    if short_names.as_array().is_some_and(|all| !all.is_empty()) {
        names["shortNames"] = short_names.clone();
    }
    json!({"group": CONSTRAINT_GROUP, "scope": "Cluster", "names": names, "versions": versions})
}
