use celgate_sdk::host::{self, Level};
use celgate_sdk::testing::FakeHost;
use celgate_sdk::{Error, Value, json};

fn role(namespace: &str) -> Value {
    json!({"apiVersion": "rbac/v1", "kind": "Role", "metadata": {"namespace": namespace, "name": "a"}})
}

#[test]
fn the_fake_host_answers_by_kind_namespace_and_name() {
    FakeHost::new().with(role("shop")).with(role("bank")).run(|| {
        assert_eq!(host::get("rbac/v1", "Role", "bank", "a"), Ok(Some(role("bank"))));
        assert_eq!(host::get::<Value>("rbac/v1", "Role", "", "a"), Ok(None));
        assert_eq!(host::list("rbac/v1", "Role", "shop"), Ok(vec![role("shop")]));
        assert_eq!(host::list("rbac/v1", "Role", ""), Ok(vec![role("shop"), role("bank")]));
        assert_eq!(host::list::<Value>("rbac/v1", "ClusterRole", ""), Ok(vec![]));
    });
}

#[test]
fn the_fake_host_keeps_logs_and_ends_with_its_run() {
    let fake = FakeHost::new();
    fake.run(|| host::log(Level::Warn, "odd"));
    assert_eq!(fake.logs(), [(Level::Warn, "odd".to_owned())]);
    let reason = "a lookup in a test must be inside `FakeHost::run`";
    assert_eq!(host::list::<Value>("v1", "Pod", ""), Err(Error::new(reason)));
}
