//! No policy changes another's verdict.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::api_server::{SERVED, split};
use super::*;

fn random_policy(name: &str, rng: &mut Rng) -> Value {
    let (plural, _, served) = SERVED[rng.usize(..SERVED.len())];
    let mut choose = || split(served[rng.usize(..served.len())]);
    let ((group, version), (_, second)) = (choose(), choose());
    let versions = match rng.u8(..4) {
        0 => vec!["*"],
        1 if second != version => vec![version, second],
        _ => vec![version],
    };
    let [group, plural] = [group, plural].map(|named| if rng.u8(..5) == 0 { "*" } else { named });
    let mut policy = policy(name, rule(group, &versions, &[plural]));
    if rng.u8(..5) == 0 {
        policy["spec"]["matchConstraints"]["matchPolicy"] = "Exact".into();
    }
    let policy = if rng.bool() { policy } else { ignoring(policy) };
    match rng.u8(..6) {
        0 => selecting(policy, "tier", "gold"),
        1 => selecting(policy, "kubernetes.io/metadata.name", "plain"),
        2 => in_namespace(policy, "gold"),
        _ => policy,
    }
}

fn every_request() -> impl Iterator<Item = Request<'static>> {
    let versions =
        SERVED.iter().flat_map(|(plural, _, served)| served.iter().map(move |it| (*it, *plural)));
    versions.flat_map(|(api_version, plural)| {
        ["gold", "plain"].map(|it| Request::create(api_version, plural, it))
    })
}

#[test]
fn policies_together_judge_as_each_does_alone() {
    let (server, mut rng) = (ApiServer::new(), Rng::with_seed(14));
    let register = |policies: &[Value]| {
        let engine = engine(policies);
        (webhooks_with(&engine, &Settings::default()), engine)
    };
    let mut converted = 0;
    for _ in 0..80 {
        let policies =
            Vec::from_iter((0..rng.u8(2..5)).map(|it| random_policy(&format!("p{it}"), &mut rng)));
        let (webhooks, together) = register(&policies);
        let alone = Vec::from_iter(policies.chunks(1).map(register));
        for request in every_request() {
            let expected = alone
                .iter()
                .flat_map(|(webhooks, engine)| server.denials(engine, webhooks, &request));
            let expected = BTreeSet::from_iter(expected);
            assert_eq!(
                server.denials(&together, &webhooks, &request),
                expected,
                "{request:?} under {}",
                json!(policies)
            );
            converted += expected.iter().filter(|(_, shape)| shape != request.api_version).count();

            let needs_celgate =
                alone.iter().any(|(webhooks, _)| server.refuses_while_down(webhooks, &request));
            assert_eq!(
                server.refuses_while_down(&webhooks, &request),
                needs_celgate,
                "{request:?} under {}",
                json!(policies)
            );
        }
    }
    assert!(converted > 50, "{converted}");
}

#[test]
fn a_policy_sees_its_own_version_beside_one_for_every_version() {
    let server = ApiServer::new();
    for (plural, _, served) in &SERVED[1..] {
        for listed in *served {
            let (group, version) = split(listed);
            let wildcard = policy("wildcard", rule("*", &["*"], &["*"]));
            let engine = engine(&[wildcard, policy("p", rule(group, &[version], &[plural]))]);
            let webhooks = webhooks_with(&engine, &Settings::default());
            for requested in *served {
                let denials = server.denials(
                    &engine,
                    &webhooks,
                    &Request::create(requested, plural, "plain"),
                );
                let expected = [("p", listed), ("wildcard", requested)];
                assert_eq!(
                    denials,
                    expected.map(|(name, shape)| (name.to_owned(), (*shape).to_owned())).into()
                );
            }
        }
    }
}
