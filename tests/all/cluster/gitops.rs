//! The rendered chart, applied again and again as Argo CD and Flux do.

use super::*;
use crate::support::{Release, helm};

const VALUES: &str =
    "{packs: [pod-security/baseline], locks: {enabled: true}, audit: {enabled: true}}";

#[test]
#[ignore = "needs a control plane"]
fn a_sync_needs_no_lease_and_empties_nothing() {
    let client_side = &["apply", "--filename=-"][..];
    let server_side =
        &["apply", "--server-side", "--force-conflicts", "--field-manager=gitops", "--filename=-"]
            [..];
    for sync in [client_side, server_side] {
        let plane = ControlPlane::start(&[]);
        let render = || {
            let rendered = helm(
                plane.folder(),
                &["template", "celgate", "deploy/chart", "--values=-"],
                VALUES,
            );
            let documents = rendered.succeeded().stdout;
            Vec::from_iter(documents.split("\n---").filter(|it| !it.contains("\nkind: Lease\n")))
                .join("\n---")
        };
        let manifests = render();
        assert_eq!(manifests, render());
        kubectl(&plane, "create namespace celgate");
        plane.kubectl(sync, &manifests).succeeded();
        let release = Release::installed(&plane);
        assert_eq!(release.kubectl(&["get", "leases", "--output=name"]).stdout, "");
        let running = (release.start_replica(), release.start_controller());
        chart::await_enforcement(&plane);
        let filled = || {
            [
                (REGISTRATION, "webhooks"),
                ("secret/celgate-tls", "data"),
                ("secret/celgate-locks", "data"),
            ]
            .map(|(object, field)| release.get(object)[field].take())
        };
        eventually("all is filled in", || !filled().contains(&Value::Null));
        // With nothing running, nothing could repair what a sync empties.
        drop(running);
        let before = filled();
        for _ in 0..3 {
            plane.kubectl(sync, &manifests).succeeded();
            assert_eq!(filled(), before);
        }
        assert_eq!(
            release.get(REGISTRATION)["metadata"]["annotations"]["admissions.enforcer/disabled"],
            "true"
        );
        // The API server takes a field manager's name from the User-Agent.
        let managers =
            format!("get {REGISTRATION} --output=jsonpath={{.metadata.managedFields[*].manager}}");
        assert!(kubectl(&plane, &managers).stdout.contains("celgate"));
    }
}
