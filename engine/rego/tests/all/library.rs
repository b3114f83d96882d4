//! The suites of Gatekeeper's library, in the folder that `CELGATE_GATEKEEPER_LIBRARY` names.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use celgate::internal::walk_files;
use celgate::testing::{self, Verdict};
use celgate::{Engine, Manifest};
use serde_json::Value;

#[test]
#[ignore = "needs CELGATE_GATEKEEPER_LIBRARY"]
fn a_template_with_both_engines_passes_its_suite_with_its_rego_alone() {
    let library = std::env::var("CELGATE_GATEKEEPER_LIBRARY").unwrap();
    let copy = tempfile::tempdir().unwrap();
    let mut suites = Vec::new();
    for file in walk_files(Path::new(&library)).into_iter().map(Result::unwrap) {
        let target = copy.path().join(file.strip_prefix(&library).unwrap());
        let mut text = fs::read_to_string(&file).unwrap();
        if file.ends_with("template.yaml") && text.contains("K8sNativeValidation") {
            let mut template: Value = text.parse::<Manifest>().unwrap().decode().unwrap();
            let engines = template["spec"]["targets"][0]["code"].as_array_mut().unwrap();
            engines.retain(|it| it["engine"] == "Rego");
            text = template.to_string();
            suites.push(target.with_file_name("suite.yaml"));
        }
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::write(target, text).unwrap();
    }
    let report =
        testing::run(&suites, &|| Engine::builder().rego(Arc::new(celgate_rego::Compiler)));
    assert!(report.diagnostics.is_empty(), "{:?}", report.diagnostics);
    let unmet = Vec::from_iter(report.expectations.iter().filter(|it| it.verdict != Verdict::Met));
    assert!(unmet.is_empty(), "{unmet:#?}");
    assert!(report.expectations.len() > suites.len() && !suites.is_empty());
    println!("{} cases of {} templates", report.expectations.len(), suites.len());
}
