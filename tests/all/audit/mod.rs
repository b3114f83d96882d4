//! Audits of a real API server: by the command, and by the leader on a schedule.

mod command;
mod scheduled;

use serde_json::{Value, json};

use crate::support::ControlPlane;

/// `hunter2`, and the start of its base64.
const SECRET_VALUES: [&str; 2] = ["hunter2", "aHVudGVy"];

/// `kubectl apply` repeats the value in an annotation.
const SECRET: &str = "
apiVersion: v1
kind: Secret
metadata: {name: db, namespace: default}
stringData: {password: hunter2}
";

/// Tries to show a Secret's value in a field, a message and an error.
const QUOTING_POLICY: &str = "
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata: {name: quoting}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
  validations:
  - {expression: \"object.data.password == ''\", messageExpression: object.data.password}
  - expression: int(object.data.password) > 0
  - expression: object.metadata.annotations.all(key, object.metadata.annotations[key] == '')
    messageExpression: object.metadata.annotations['kubectl.kubernetes.io/last-applied-configuration']
";

/// Kubernetes' own, for Pods whose names start with `bad`, which it reads from a parameter.
const KUBERNETES_POLICY: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: prefix, namespace: default}
data: {prefix: bad}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: names}
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{expression: '!object.metadata.name.startsWith(params.data.prefix)'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: names}
spec:
  policyName: names
  validationActions: [Deny]
  paramRef: {name: prefix, namespace: default, parameterNotFoundAction: Allow}
";

fn create_pod(plane: &ControlPlane, namespace: &str, name: &str, host_pid: bool) {
    let metadata = json!({"namespace": namespace, "name": name});
    let spec = json!({"hostPID": host_pid, "containers": [{"name": "app", "image": "app:1"}]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
    plane.apply(&pod.to_string()).succeeded();
}

#[track_caller]
fn kubectl(plane: &ControlPlane, command: &str) -> String {
    plane.kubectl(&Vec::from_iter(command.split(' ')), "").succeeded().stdout
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
fn assert_no_secret_value(text: &str) {
    assert!(!SECRET_VALUES.iter().any(|value| text.contains(value)), "{text}");
}
