//! The mixed workload in a cluster, so that the faults meet policies of every format.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;

use crate::cluster::*;
use crate::support::{MixedWorkload, guest};

/// What a denial of the bad Pod has from each format that celgate enforces in a cluster.
const DENIALS: [&str; 4] =
    ["Policy host-namespaces failed", "Policy kyverno-", "was blocked due to", "[pods] "];

pub(super) struct Workload(MixedWorkload);

impl Workload {
    pub(super) fn write(plane: &ControlPlane) -> Workload {
        Workload(MixedWorkload::write(plane.folder()))
    }

    /// For the chart.
    pub(super) fn values(&self) -> String {
        let lookups = [("", "configmaps"), ("networking.k8s.io", "ingresses")]
            .map(|(group, resource)| json!({"apiGroups": [group], "resources": [resource]}));
        json!({
            "packs": self.0.packs, "lookups": lookups, "crds": {"kyverno": true, "gatekeeper": true},
            "kyvernoPolicies": true, "gatekeeperPolicies": true, "gatekeeperNamespace": "default",
        })
        .to_string()
    }

    /// Leaves out the ValidatingAdmissionPolicies. The API server would deny by those itself, and so
    /// hide a Pod that celgate admits.
    pub(super) fn apply(&self, plane: &ControlPlane) {
        for file in &self.0.files {
            let documents = std::fs::read_to_string(file).unwrap();
            if !documents.contains("kind: ValidatingAdmissionPolicy") {
                // A constraint's kind is served only some time after its template is stored.
                eventually(file, || plane.apply(&documents).code == Some(0));
            }
        }
        let mut module = config_map("celgate", "workload");
        module["binaryData"] = json!({"guest.wasm": BASE64_STANDARD.encode(guest::module(1))});
        let source = json!({"source": "configmap://celgate/workload/guest.wasm"});
        create_all(plane, [module, document("Plugin", "workload", source)]).succeeded();
        let check = json!({"validations": [{"plugin": {"name": "workload", "check": "pass"}}]});
        enforce(plane, &policy("plugin", "pods", "", check));
    }

    /// A Pod that the workload's policies allow, or one that every format denies.
    pub(super) fn pod(&self, name: &str, is_allowed: bool) -> Value {
        let mut pod = as_written(self.0.requests[0].object(), name);
        pod["spec"]["hostIPC"] = json!(!is_allowed);
        pod
    }

    /// Waits until every format denies the bad Pod, a Pod is mutated, and the other kinds pass.
    pub(super) fn await_verdicts(&self, plane: &ControlPlane) {
        let create = |object: &Value| {
            let arguments = ["create", "--dry-run=server", "--output=json", "--filename=-"];
            plane.kubectl(&arguments, &object.to_string())
        };
        eventually("every format denies", || {
            let denial = create(&self.pod("web", false)).stderr;
            DENIALS.iter().all(|part| denial.contains(part))
        });
        eventually("a Pod is mutated", || {
            create(&self.pod("web", true)).stdout.contains("cost-center")
        });
        let mut others =
            Vec::from_iter(self.0.requests.iter().map(|it| as_written(it.object(), "web")));
        others.retain(|object| object["kind"] != "Pod");
        others.dedup();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": others});
        eventually("the other kinds are admitted", || create(&list).code == Some(0));
    }
}

/// Without what the API server had added to the review's object.
fn as_written(object: &Value, name: &str) -> Value {
    let mut object = object.clone();
    object["metadata"] =
        json!({"namespace": "default", "name": name, "labels": object["metadata"]["labels"]});
    object
}
