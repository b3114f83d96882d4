//! JSON Schemas of our own kinds.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::json;

use crate::formats::celgate::spec::PluginDocumentSpec;
use crate::formats::common::spec::Document;
use crate::formats::common::spec::exception::ExceptionSpec;
use crate::formats::common::spec::mutating::MutatingPolicySpec;
use crate::formats::common::spec::validating::PolicySpec;
use crate::formats::lock::spec::LockSpec;

/// Each kind of `celgate.dev/v1` with its JSON Schema, for editors.
pub fn json_schemas() -> Vec<(&'static str, String)> {
    vec![
        schema_of::<Document<PolicySpec>>("ValidatingPolicy"),
        schema_of::<Document<ExceptionSpec>>("PolicyException"),
        schema_of::<crate::testing::TestSpec>("Test"),
        schema_of::<Document<PluginDocumentSpec>>("Plugin"),
        schema_of::<Document<LockSpec>>("ResourceLock"),
        schema_of::<Document<MutatingPolicySpec>>("MutatingPolicy"),
    ]
}

/// Draft 7 is what the YAML language server knows best.
fn schema_of<T: JsonSchema>(kind: &'static str) -> (&'static str, String) {
    let mut schema =
        SchemaSettings::draft07().into_generator().into_root_schema_for::<T>().to_value();
    schema["title"] = json!(kind);
    schema["description"] = json!(format!("A {kind} of celgate.dev/v1."));
    schema["properties"]["apiVersion"] = json!({"const": "celgate.dev/v1"});
    schema["properties"]["kind"] = json!({"const": kind});
    (kind, format!("{schema:#}\n"))
}
