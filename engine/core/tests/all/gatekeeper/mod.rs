//! Gatekeeper's documents. The tests of Rego are in `celgate-rego`.

#![allow(clippy::unwrap_used)]

mod constraints;
mod expansion;
mod mutators;

use celgate::internal::convert;
use celgate::{Manifest, Source};

use crate::support::*;

const POD_KIND: &str = "kinds: [{apiGroups: [''], kinds: [Pod]}]";
const NEVER: &str = "validations: [{expression: 'false', message: found}]";

/// A template of the kind `T`. `source` is that of its CEL.
fn template_with(validation: &str, source: &str) -> String {
    let spec = format!(
        "crd: {{spec: {{names: {{kind: T}}, validation: {{{validation}}}}}}}, targets: [{{\
         target: admission.k8s.gatekeeper.sh, rego: 'not even Rego', \
         code: [{{engine: K8sNativeValidation, source: {{{source}}}}}]}}]"
    );
    document("templates.gatekeeper.sh/v1", "ConstraintTemplate", "t", &spec)
}

fn template(source: &str) -> String {
    template_with("", source)
}

fn constraint(spec: &str) -> String {
    document("constraints.gatekeeper.sh/v1beta1", "T", "c", spec)
}

/// `Pod` and made-up kinds, as the items of a list.
fn kinds(count: usize) -> String {
    String::from_iter((1..count).map(|index| format!("K{index}, "))) + "Pod"
}

/// The same documents in `celgate.dev/v1`.
#[track_caller]
fn converted(policies: &str) -> String {
    let documents = Source::new("policy.yaml", policies).manifests().into_iter();
    let conversion = convert(&Vec::from_iter(documents.map(Result::unwrap)));
    assert_eq!(conversion.diagnostics, []);
    conversion.policies.iter().map(|it| format!("---\n{}", it.policies)).collect()
}

fn object(api_version: &str, kind: &str, metadata: &str) -> Manifest {
    manifest(&format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{{metadata}}}}}"))
}
