//! What was built for version 1 must load and run for ever.

use celgate::{Finding, PluginFunction, PluginLoader, PluginSource};

use crate::support::{
    Host, LOADER, ONE_CHECK, PASS, frozen_guest, guest, guest_of_version, load, spec_for,
};

#[test]
fn the_frozen_guest_of_version_1_runs() {
    let mut spec = spec_for(&frozen_guest());
    spec.sha256 =
        Some("6f174e14c1145eaf85517c95f871f4a31f3b07d8b184fbae8d46d00cccd6b5cc".to_owned());
    let plugin = LOADER.load(&spec).unwrap();
    assert_eq!(plugin.checks(), ["shop"]);
    assert_eq!(plugin.functions(), [PluginFunction::new("namespaces", vec![], "list(dyn)")]);
    assert_eq!(plugin.validate_settings("shop", "{}"), Ok(()));
    assert_eq!(plugin.validate_settings("shop", r#"{"a":1}"#).unwrap_err(), "it takes no settings");

    let missing = Finding::new("there is no shop", "metadata.name");
    assert_eq!(plugin.check("shop", "{}", "{}", &Host::default()), Ok(vec![missing]));
    let host = Host { found: Ok(Some(r#"{"kind":"Namespace"}"#.to_owned())), ..Host::default() };
    assert_eq!(plugin.check("shop", "{}", "{}", &host), Ok(vec![]));
    assert_eq!(plugin.call("namespaces", "[]", &host).unwrap(), r#"[{"kind":"Namespace"}]"#);
    assert_eq!(plugin.call("namespaces", "[1]", &host).unwrap_err(), "it takes no arguments");
    assert_eq!(*host.asked.borrow(), ["v1/Namespace//shop", "v1/Namespace//*"]);
}

#[test]
fn an_inspection_lists_the_imports() {
    let inspection = LOADER.inspect(PluginSource::File(frozen_guest())).unwrap();
    let imports =
        ["report@1.0.0#log", "report@1.0.0#abort", "cluster@1.0.0#get", "cluster@1.0.0#list"];
    assert_eq!(inspection.imports, imports.map(|name| format!("celgate:plugin/{name}")));
}

#[test]
fn fields_from_a_later_version_are_ignored() {
    let plugin =
        load(&guest(r#"{"checks": [{"name": "probe", "new": 1}], "new": []}"#, "")).unwrap();
    let answer = r#"{"new": 1, "findings": [{"message": "m", "sensitive": true, "new": 1}]}"#;
    let mut finding = Finding::new("m", "");
    finding.sensitive = true;
    assert_eq!(plugin.check("probe", "{}", answer, &Host::default()), Ok(vec![finding]));
}

#[test]
fn a_later_minor_version_loads_and_another_major_does_not() {
    let plugin = load(&guest_of_version("1.7.0")).unwrap();
    assert_eq!(plugin.check("probe", "{}", PASS, &Host::default()), Ok(vec![]));
    let reason = load(&guest_of_version("2.0.0")).err().unwrap();
    assert!(reason.starts_with("it does not follow celgate:plugin@1.0.0"), "{reason}");
    assert!(reason.contains("@2.0.0"), "{reason}");
}

#[test]
fn a_finished_component_loads_too() {
    let encoder = wit_component::ComponentEncoder::default().module(&guest(ONE_CHECK, ""));
    assert_eq!(load(&encoder.unwrap().encode().unwrap()).unwrap().checks(), ["probe"]);
}

#[test]
fn a_patch_counts_in_a_mutation_and_is_an_error_in_a_validation() {
    let (plugin, host) = (load(&guest(ONE_CHECK, "")).unwrap(), Host::default());
    let patch = r#"[{"op": "remove", "path": "/spec"}]"#;
    let answer = format!(r#"{{"findings": [], "patch": {patch}}}"#);
    assert_eq!(plugin.mutate("probe", "{}", &answer, &host).unwrap().patch.unwrap(), patch);
    assert!(
        plugin.check("probe", "{}", &answer, &host).unwrap_err().contains("it mutated the object")
    );
    for unchanged in
        [PASS, r#"{"findings": [], "patch": []}"#, r#"{"findings": [], "patch": null}"#]
    {
        assert_eq!(plugin.mutate("probe", "{}", unchanged, &host).unwrap().patch, None);
        assert_eq!(plugin.check("probe", "{}", unchanged, &host), Ok(vec![]));
    }
}
