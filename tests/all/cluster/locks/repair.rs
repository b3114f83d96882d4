//! What the controller undoes, and when it holds back.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    LOCKER, Shop, VALUES, config_map, copying, data, deployment, hard, holding, lock, quota_lock,
};
use crate::support::{Release, eventually};

const CONTROLLER: &str = "system:serviceaccount:celgate:celgate-locks";

fn repairing(mut lock: Value) -> Value {
    lock["spec"]["enforcement"] = json!("Repair");
    lock
}

/// By the API server's clock, from the administrator's last write of a quota to the lock's.
fn time_to_repair(shop: &Shop) -> Duration {
    let mut last_two = Vec::new();
    eventually("the repair is logged", || {
        let all = shop.writes().into_iter().rev();
        last_two =
            all.filter(|it| it["objectRef"]["resource"] == "resourcequotas").take(2).collect();
        last_two[0]["impersonatedUser"]["username"] == LOCKER
    });
    assert_eq!(last_two[1]["user"]["username"], "admin");
    let time =
        |write: &Value, key: &str| write[key].as_str().unwrap().parse::<Timestamp>().unwrap();
    let start = time(&last_two[1], "requestReceivedTimestamp");
    time(&last_two[0], "stageTimestamp").duration_since(start).unsigned_abs()
}

#[test]
#[ignore = "needs a control plane"]
fn drift_and_deletion_are_undone_within_two_seconds_also_by_the_next_leader() {
    let shop = Shop::start();
    let release = Release::install(&shop.plane, VALUES);
    let (_webhook, mut first) = (release.start_replica(), release.start_controller());
    first.await_line("leading");
    let second = release.start_controller();
    shop.create(&repairing(quota_lock()));
    shop.await_condition("quota", "Ready", "InForce");
    shop.await_condition("quota", "Preventing", "RepairOnly");

    let edit = || shop.patch("quota/small", &hard("requests.memory", "8Gi")).succeeded();
    let delete = || shop.run("delete quota/small --wait=false");
    for disturb in [&edit as &dyn Fn() -> _, &delete] {
        let times = [(); 3].map(|()| {
            disturb();
            shop.await_value("quota/small", "/spec/hard/requests.memory", "4Gi");
            time_to_repair(&shop)
        });
        eprintln!("repaired after {times:?}");
        // The best of three, so that a stall of the machine is no failure.
        assert!(times.iter().any(|time| *time < Duration::from_secs(2)), "{times:?}");
    }
    eventually("each has an Event", || shop.events("quota").len() == 7);
    let repaired = "Repaired ResourceQuota 'small': set spec.hard['requests.memory']";
    assert_eq!(shop.events("quota").iter().filter(|it| *it == repaired).count(), 3);
    assert!(first.probe("/metrics").contains("celgate_lock_repairs_total 7\n"));
    assert!(second.probe("/metrics").contains("celgate_lock_repairs_total 0\n"));

    first.signal("TERM");
    assert_eq!(first.exit_code(), Some(0));
    edit();
    shop.await_value("quota/small", "/spec/hard/requests.memory", "4Gi");
    second.await_line("Repaired");
}

#[test]
#[ignore = "needs a control plane"]
fn nothing_is_written_while_nothing_drifts_even_after_a_restart() {
    let shop = Shop::start();
    let release = Release::install(&shop.plane, VALUES);
    let (_webhook, mut controller) = (release.start_replica(), release.start_controller());
    shop.create(&config_map("source", "a"));
    shop.create(&config_map("target", "b"));
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": "b"}});
    let resources = [json!({"object": deployment()}), json!({"object": secret})];
    let spec = json!({"resources": resources, "patches": [copying("source", "target")]});
    shop.create(&lock("all", "locker", spec));
    shop.await_condition("all", "Ready", "InForce");
    shop.await_condition("all", "Preventing", "InForce");

    let renewals = |writes: &[Value]| {
        let is_one = |it: &&Value| {
            it["user"]["username"] == CONTROLLER && it["objectRef"]["resource"] == "leases"
        };
        writes.iter().filter(is_one).count()
    };
    let await_renewals = |more| {
        let before = renewals(&shop.writes());
        eventually("time passes", || renewals(&shop.writes()) >= before + more);
    };
    await_renewals(2);
    let start = shop.writes().len();
    shop.run("label deployment/web a=b");
    shop.run("scale deployment/web --replicas=3");
    shop.patch("cm/source", &json!({"data": {"unused": "x"}})).succeeded();
    await_renewals(2);
    controller.signal("TERM");
    controller.exit_code();
    let controller = release.start_controller();
    controller.await_line("leading");
    await_renewals(4);

    // An access review is a question, and stores nothing.
    let is_write = |it: &&Value| {
        let resource = it["objectRef"]["resource"].as_str().unwrap_or_default();
        it["user"]["username"].as_str().unwrap().starts_with("system:serviceaccount:celgate:")
            && resource != "leases"
            && !resource.ends_with("reviews")
    };
    assert_eq!(Vec::from_iter(shop.writes()[start..].iter().filter(is_write)), [&Value::Null; 0]);

    // It was watching all along. This drift also brings a default that rules the locked value out.
    let rolling = json!({"spec": {"strategy": {"type": "RollingUpdate"}}});
    shop.patch(&format!("deployment/web --as={LOCKER}"), &rolling).succeeded();
    shop.await_value("deployment/web", "/spec/strategy/type", "Recreate");
    assert_eq!(shop.get("deployment/web")["spec"]["replicas"], 3);
}

#[test]
#[ignore = "needs a control plane"]
fn it_backs_off_from_a_fight_and_reports_conflicts_and_repairs_that_fail() {
    let shop = Shop::start();
    let release = Release::install(&shop.plane, VALUES);
    let _running = (release.start_replica(), release.start_controller());

    shop.create(&repairing(holding("fought", "locker", config_map("fought", "ours"))));
    shop.await_condition("fought", "Ready", "InForce");
    eventually("it notices the fight", || {
        shop.patch("cm/fought --field-manager=rival", &data("theirs")).succeeded();
        shop.get("resourcelock/fought")["status"].to_string().contains("Contested")
    });
    assert!(shop.await_condition("fought", "Ready", "Contested").contains("last 'rival'"));
    assert!(shop.events("fought").iter().any(|event| event.starts_with("Contested")));
    shop.await_value("cm/fought", "/data/v", "ours");

    shop.create(&holding("first", "locker", config_map("shared", "1")));
    shop.await_condition("first", "Preventing", "InForce");
    shop.create(&holding("second", "locker", config_map("shared", "2")));
    let why = shop.await_condition("second", "Ready", "Conflict");
    assert!(why.contains("shop/first demands otherwise of data.v, and came first"), "{why}");
    assert!(shop.await_condition("first", "Ready", "Conflict").contains("shop/second demands"));
    shop.await_condition("second", "Preventing", "NotProven");
    assert_eq!(shop.get("cm/shared")["data"]["v"], "1");
    shop.run("delete resourcelock/first");
    shop.await_condition("second", "Ready", "InForce");
    assert_eq!(shop.get("cm/shared")["data"]["v"], "2");

    let mut frozen = config_map("frozen", "1");
    frozen["immutable"] = json!(true);
    shop.create(&frozen);
    let mut cannot = holding("frozen", "locker", config_map("frozen", "2"));
    shop.create(&cannot);
    assert!(shop.await_condition("frozen", "Ready", "Rejected").contains("field is immutable"));
    cannot["spec"]["enforcement"] = json!("Prevent");
    shop.create(&cannot);
    assert!(shop.await_condition("frozen", "Ready", "Drifted").contains("differs at data.v"));
}
