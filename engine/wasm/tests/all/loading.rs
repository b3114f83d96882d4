//! Modules that are refused, each with its reason.

use std::fs::File;

use celgate::{PluginLoader, PluginSource, PluginSpec};

use crate::support::{LOADER, ONE_CHECK, guest, load, load_with, spec_for};

#[track_caller]
fn assert_refused<T>(loaded: Result<T, String>, words: &str) {
    let reason = loaded.err().unwrap();
    assert!(reason.contains(words), "{reason}");
}

#[test]
fn what_is_no_plugin_is_refused() {
    let (whole, module) = (guest(ONE_CHECK, ""), |text| wat::parse_str(text).unwrap());
    assert_refused(load(b""), "it is not a WebAssembly module");
    assert_refused(load(b"#!/bin/sh\necho hello\n"), "it is not a WebAssembly module");
    assert_refused(load(&whole[..whole.len() / 2]), "the module is damaged");
    assert_refused(load(&module("(module)")), "it does not follow celgate:plugin@1.0.0");
    let foreign = module(r#"(module (import "gojs" "runtime.ticks" (func)))"#);
    assert_refused(load(&foreign), "it imports `gojs.runtime.ticks`");
}

#[test]
fn a_bad_description_is_refused() {
    let function = r#"{"functions": [{"name": "a-b", "parameters": [], "result": "int"}]}"#;
    for (description, reason) in [
        ("{}", "it exports no check and no function"),
        ("checks", "its answer is malformed"),
        (r#"{"checks": [{"name": "a"}, {"name": "a"}]}"#, "it exports two checks named 'a'"),
        (r#"{"checks": [{"name": ""}]}"#, "the check name '' must be a letter"),
        (function, "the function name 'a-b' must be a letter"),
    ] {
        assert_refused(load(&guest(description, "")), reason);
    }
}

#[test]
fn a_file_must_exist_and_fit() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("plugin.wasm");
    assert_refused(LOADER.load(&spec_for(&file)), "plugin.wasm: No such file");
    assert_refused(LOADER.load(&spec_for(folder.path())), "it is not a file");
    File::create(&file).unwrap().set_len((32 << 20) + 1).unwrap();
    assert_refused(LOADER.load(&spec_for(&file)), "larger than the limit of 32 MiB");
}

#[test]
fn a_wrong_pin_is_refused_even_for_a_module_that_is_loaded_already() {
    let (module, pin) = (guest(ONE_CHECK, ""), "0".repeat(64));
    let _loaded = load(&module).unwrap();
    let pinned = load_with(&LOADER, &module, |spec| spec.sha256 = Some(pin.clone()));
    assert_refused(pinned, &format!("but it is pinned to {pin}"));
}

#[test]
fn a_tag_alone_is_refused() {
    let spec = PluginSpec::new("remote", PluginSource::Oci("localhost/plugin:latest".to_owned()));
    assert_refused(LOADER.load(&spec), "must be pinned by digest");
}
