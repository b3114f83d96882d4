//! The fields of a status that Gatekeeper writes, and that tools such as Argo CD wait for.

use celgate::internal::Role;
use serde_json::{Value, json};

use super::documents::Document;
use super::kinds::{CONSTRAINT_GROUP, TEMPLATE_GROUP};

/// Adds them to celgate's own `status`. The one entry in `byPod` replaces those of Gatekeeper's Pods.
pub(super) fn add(status: &mut Value, document: &Document) {
    let condition = &status["conditions"][0];
    let is_ready = condition["status"] == "True";
    let mut entry = json!({"id": "celgate", "observedGeneration": document.generation()});
    if !is_ready {
        let key = if document.group() == TEMPLATE_GROUP { "code" } else { "type" };
        entry["errors"] = json!([{key: condition["reason"], "message": condition["message"]}]);
    }
    if document.is(Role::Policy) {
        entry["enforced"] = is_ready.into();
    }
    status["byPod"] = json!([entry]);
    match document.group() {
        TEMPLATE_GROUP => status["created"] = is_ready.into(),
        CONSTRAINT_GROUP => {
            // To Gatekeeper `violations` is a list, which would only grow old here.
            status["totalViolations"] = status["violations"].take();
            status["auditTimestamp"] = Value::Null;
        }
        _ => {}
    }
}

/// Whether `stored` is `desired` as Gatekeeper's own CRDs would keep it: without celgate's fields.
pub(super) fn is_stored_in_part(desired: &Value, stored: &Value) -> bool {
    stored["conditions"].is_null()
        && !stored["byPod"].is_null()
        && stored["byPod"] == desired["byPod"]
}
