# The five mutations of mutations.yaml. Input is an AdmissionReview.
package main

pod := input.request.object

patch contains {"op": "add", "path": "/metadata/labels/cost-center", "value": pod.metadata.labels.team} if {
	not pod.metadata.labels["cost-center"]
}

patch contains {"op": "replace", "path": sprintf("/spec/containers/%d/image", [i]), "value": image} if {
	some i, c in pod.spec.containers
	startswith(c.image, "registry.example.com/")
	image := concat("", ["mirror.example.com/", trim_prefix(c.image, "registry.example.com/")])
}

patch contains {"op": "add", "path": sprintf("/spec/containers/%d/securityContext/runAsNonRoot", [i]), "value": true} if {
	some i, c in pod.spec.containers
	not "runAsNonRoot" in object.keys(c.securityContext)
}

patch contains {"op": "add", "path": "/spec/containers/-", "value": sidecar} if {
	not "logs" in {c.name | some c in pod.spec.containers}
	sidecar := {"name": "logs", "image": "mirror.example.com/logs:1.4", "args": ["--follow"]}
}

patch contains {"op": "add", "path": "/spec/tolerations/-", "value": {"key": "spot", "operator": "Exists"}} if {
	not "spot" in {t.key | some t in pod.spec.tolerations}
}

review := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": {"uid": input.request.uid, "allowed": true, "patchType": "JSONPatch", "patch": base64.encode(json.marshal(patch))},
}
