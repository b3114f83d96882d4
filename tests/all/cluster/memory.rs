//! A replica's memory, which is read from /proc.
#![cfg(target_os = "linux")]

use std::thread;

use super::*;
use crate::support::{MIB, Release};

#[test]
#[ignore = "needs a control plane"]
fn a_cache_that_does_not_fit_gives_way_to_direct_reads() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, MAY_READ_CONFIG_MAPS);
    for batch in 0..10 {
        let large = (0..40).map(|index| {
            let mut object = config_map("default", &format!("large-{batch}-{index}"));
            object["data"] = json!({"a": "a".repeat(1_000_000)});
            object
        });
        create_all(&plane, large).succeeded();
    }
    let (replica, api) = (release.start_replica(), plane.start_proxy());
    enforce(&plane, &policy("ticket", "pods", HAS_TICKET, Value::Null));
    await_denied(&plane, "default", "web", "Policy ticket failed");
    thread::scope(|scope| {
        for index in 0..20 {
            let pod = pod("default", &format!("large-9-{index}"));
            let api = &api;
            scope.spawn(move || api.try_pod(&pod).unwrap());
        }
    });
    replica.await_line("a cache does not fit in --lookup-memory");
    eventually("the metric says so", || {
        replica.metric(r#"celgate_cache_bypassed{resource="configmaps"}"#) == Some(1.0)
    });
    try_pod(&plane, "default", "large-0-0").succeeded();
    try_pod(&plane, "default", "web").failed_with("Policy ticket failed");
    replica.assert_peak_under(512 * MIB);
}

/// The table is the one in docs/webhook.md.
#[test]
fn the_documented_limits_add_up_to_less_than_the_chart_s() {
    let page = include_str!("../../../docs/webhook.md");
    let rows = page.lines().skip_while(|line| !line.starts_with("| Memory for |")).skip(2);
    let mebibytes = |row: &str| {
        row.split('|').nth(2).unwrap().trim().replace(',', "").parse::<usize>().unwrap()
    };
    let limits = Vec::from_iter(rows.take_while(|line| line.starts_with('|')).map(mebibytes));
    let (total, parts) = limits.split_last().unwrap();
    assert_eq!(parts.iter().sum::<usize>(), *total);

    let values = include_str!("../../../deploy/chart/values.yaml");
    let (_, limit) = values.split_once("\n  limits: {cpu: \"2\", memory: ").unwrap();
    assert!(*total < limit.split("Mi").next().unwrap().parse().unwrap());
}
