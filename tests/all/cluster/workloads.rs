//! Kubernetes' own controllers can remove workloads that a later policy finds at fault.

use super::*;
use crate::support::Release;

const CONTROLLERS: &str = "deployment-controller,replicaset-controller,job-controller,namespace-controller,garbage-collector-controller";

#[test]
#[ignore = "needs a control plane"]
fn an_offender_is_rolled_over_its_job_ends_and_its_namespace_goes() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let _replica = release.start_replica();
    let _controllers = plane.start_controllers(CONTROLLERS);
    let in_shop = |command: &str| kubectl(&plane, &format!("--namespace=shop {command}")).stdout;
    let images = || {
        in_shop(
            "get pods --selector=app=web --output=jsonpath={.items[*].spec.containers[0].image}",
        )
    };
    kubectl(&plane, "create namespace shop");
    in_shop("create deployment web --image=web:bad");
    in_shop(
        r#"patch deployment/web --patch={"spec":{"strategy":{"rollingUpdate":{"maxUnavailable":1}}}}"#,
    );
    in_shop("create job ends --image=job:bad");
    in_shop("create job stays --image=job:bad");
    eventually("the Pods exist", || in_shop("get pods --output=name").lines().count() == 3);

    let rule = "object.spec.containers.all(it, !it.image.endsWith(':bad'))";
    let mut no_bad = policy("no-bad", "pods", rule, Value::Null);
    no_bad["spec"]["matchConstraints"]["resourceRules"][0]["operations"] =
        json!(["CREATE", "UPDATE"]);
    enforce(&plane, &no_bad);
    eventually("it is enforced", || {
        let created = plane
            .kubectl(&["create", "deployment", "new", "--image=web:bad", "--dry-run=server"], "");
        created.stderr.contains("Policy no-bad failed")
    });

    in_shop("set image deployment/web web=web:good");
    eventually("only the new Pod is left", || images() == "web:good");
    let pod = in_shop("get pods --selector=job-name=ends --output=name");
    in_shop(&format!(
        r#"patch {} --subresource=status --patch={{"status":{{"phase":"Succeeded"}}}}"#,
        pod.trim()
    ));
    eventually("the Job ends", || {
        in_shop("get job/ends --output=jsonpath={.status.succeeded}") == "1"
    });
    kubectl(&plane, "delete namespace shop --timeout=90s");
}
