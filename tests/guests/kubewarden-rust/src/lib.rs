//! A policy on Kubewarden's own SDK. It does what the object's name says.

use kubewarden_policy_sdk::host_capabilities::net::lookup_host;
use kubewarden_policy_sdk::logging::KubewardenDrain;
use kubewarden_policy_sdk::request::ValidationRequest;
use kubewarden_policy_sdk::settings::Validatable;
use kubewarden_policy_sdk::wapc_guest::{CallResult, host_call, register_function};
use kubewarden_policy_sdk::{
    accept_request, mutate_request, protocol_version_guest, reject_request, validate_settings,
};
use serde_json::{Value, json};

#[derive(Default, serde::Deserialize)]
struct Settings {
    label: String,
}

impl Validatable for Settings {
    fn validate(&self) -> Result<(), String> {
        if self.label.is_empty() { Err("the label is empty".to_owned()) } else { Ok(()) }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn wapc_init() {
    register_function("protocol_version", protocol_version_guest);
    register_function("validate_settings", validate_settings::<Settings>);
    register_function("validate", validate);
}

fn validate(payload: &[u8]) -> CallResult {
    let ValidationRequest { settings, request } = ValidationRequest::<Settings>::new(payload)?;
    let log = slog::Logger::root(KubewardenDrain::new(), slog::o!());
    slog::warn!(log, "judging"; "name" => &request.name);
    match request.name.as_str() {
        "mutate" => {
            let mut object = request.object;
            object["metadata"]["labels"] = json!({"team": "given"});
            mutate_request(object)
        }
        // A policy that shrugs off the error must still not pass.
        "resolve" => {
            lookup_host("localhost").map_or_else(|_| accept_request(), |_| reject("resolved"))
        }
        "list" => {
            // The SDK's wrapper for this call needs k8s-openapi, which takes minutes to build.
            let question = json!({"api_version": "v1", "kind": "Namespace", "field_masks": null,
                                  "label_selector": settings.label, "field_selector": null});
            let question = question.to_string().into_bytes();
            let list = host_call("kubewarden", "kubernetes", "list_resources_all", &question)?;
            let list: Value = serde_json::from_slice(&list)?;
            reject(&format!(
                "{} starts with {}",
                list["kind"], list["items"][0]["metadata"]["name"]
            ))
        }
        _ if request.object["metadata"]["labels"][&settings.label].is_string() => accept_request(),
        _ => reject(&format!("{} lacks the label {}", request.kind.kind, settings.label)),
    }
}

fn reject(message: &str) -> CallResult {
    reject_request(Some(message.to_owned()), Some(400), None, None)
}
