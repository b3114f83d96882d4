//! The plugins in plugins/.

use std::fs;

use serde_json::json;

use super::authoring::building;
use super::{Desk, assert_ends};
use crate::support::{root, run};

/// Builds a plugin and runs its tests. Only the ignored plugin.wasm is written to its folder.
fn built_and_tested(name: &str) -> Desk {
    let (desk, folder) = (Desk::new(), root().join("plugins").join(name));
    building(desk.celgate("plugin build").arg(&folder)).succeeded();
    run(desk.celgate("test --strict").arg(&folder), "").succeeded();
    for file in ["plugin.wasm", "policy.yaml"] {
        desk.write(file, fs::read(folder.join(file)).unwrap());
    }
    desk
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
    let desk = built_and_tested("secret-scan");
    let data = json!({"password": "opensesame", "app.env": "A=b\nDB_PASSWORD=opensesame\n"});
    let config =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data});
    desk.write("config.json", format!("{config:#}"));
    for options in ["--explain", "-o json", "-o sarif", "-o junit"] {
        let checked = desk.run(&format!("check -p policy.yaml config.json {options}"));
        assert_ends(&checked, 1, "found a password on line 2");
        assert!(!format!("{checked:?}").contains("opensesame"), "{checked:?}");
    }
}
