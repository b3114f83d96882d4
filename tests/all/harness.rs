//! The control plane is what the other tests take it for.

use crate::support::ControlPlane;

#[test]
#[ignore = "needs a control plane; use tests/run"]
fn the_control_plane_is_kubernetes_1_34_with_rbac_and_the_flags_given() {
    let plane = ControlPlane::start(&["--service-node-port-range=31000-31001"]);

    let version = plane.kubectl(&["get", "--raw=/version"], "").succeeded().json();
    assert_eq!((&version["major"], &version["minor"]), (&"1".into(), &"34".into()));

    plane.kubectl(&["get", "pods", "--as=nobody"], "").failed_with("cannot list resource \"pods\"");

    let service = "{apiVersion: v1, kind: Service, metadata: {name: web}, \
                   spec: {type: NodePort, ports: [{port: 80, nodePort: 30000}]}}";
    plane.apply(&format!("---\n{service}")).failed_with("valid ports is 31000-31001");
}
