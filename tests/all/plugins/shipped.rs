//! The plugins in plugins/.

use std::fs;

use serde_json::json;

use super::authoring::run_build;
use super::{TestDir, assert_exit};
use crate::support::{root, run};

/// Builds a plugin and runs its tests. Only the ignored plugin.wasm is written to its folder.
fn built_and_tested(name: &str) -> TestDir {
    let (dir, folder) = (TestDir::new(), root().join("plugins").join(name));
    run_build(dir.celgate("plugin build").arg(&folder)).succeeded();
    run(dir.celgate("test --strict").arg(&folder), "").succeeded();
    for file in ["plugin.wasm", "policy.yaml"] {
        dir.write(file, fs::read(folder.join(file)).unwrap());
    }
    dir
}

#[test]
#[ignore = "needs a wasm32 toolchain; use tests/run"]
fn cron_passes_its_tests() {
    built_and_tested("cron");
}

#[test]
#[ignore = "needs a wasm32 toolchain; use tests/run"]
fn rbac_escalation_passes_its_tests() {
    built_and_tested("rbac-escalation");
}

#[test]
#[ignore = "needs a wasm32 toolchain; use tests/run"]
fn secret_scan_passes_its_tests_and_no_report_shows_what_it_finds() {
    let dir = built_and_tested("secret-scan");
    let data = json!({"password": "opensesame", "app.env": "A=b\nDB_PASSWORD=opensesame\n"});
    let config =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data});
    dir.write("config.json", format!("{config:#}"));
    for options in ["--explain", "-o json", "-o sarif", "-o junit"] {
        let checked = dir.run(&format!("check -p policy.yaml config.json {options}"));
        assert_exit(&checked, 1, "found a password on line 2");
        assert!(!format!("{checked:?}").contains("opensesame"), "{checked:?}");
    }
}
