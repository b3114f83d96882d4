package t

import data.lib.pods
import data.lib.pods.is_exempt

violation[{"msg": msg}] {
	container := pods.containers[_]
	not is_exempt(container)
	not in_range(container.securityContext.runAsUser, input.parameters.users)
	msg := sprintf("%v runs as %d, not as %v", [container.name, container.securityContext.runAsUser])
}

violation[{"msg": msg, "details": {"field": field}}] {
	container := pods.containers[_]
	field := ["limits", "requests"][_]
	not container.resources[field].cpu
	msg := sprintf("%v has no %v", [container.name, field, "cpu"])
} {
	container := pods.containers[_]
	field := "ratio"
	resources := container.resources
	(millicores(resources.limits.cpu) / millicores(resources.requests.cpu)) > 2
	msg := sprintf("%v may burst: %v", [container.name, resources])
}

violation[{"msg": sprintf("%q has no version", [container.image])}] {
	container := pods.containers[_]
	not re_match(`(?i):v?\d+(\.\d+)*$`, container.image)
}

violation[{"msg": sprintf("%v adds %v", [container.name, extra])}] {
	container := pods.containers[_]
	added := {name | name := container.securityContext.capabilities.add[_]}
	extra := added - {name | name := input.parameters.capabilities[_]}
	count(extra) > 0
}

violation[{"msg": "all containers are privileged"}] {
	flags := [flag | flag := object.get(pods.containers[_], ["securityContext", "privileged"], false)]
	any(flags)
	all(flags)
}

violation[{"msg": "the first container is privileged"}] {
	privileged with input.review.object.spec.containers as array.slice(input.review.object.spec.containers, 0, 1)
}

privileged {
	input.review.object.spec.containers[_].securityContext.privileged
}

in_range(user, range) {
	user >= range.min
	user <= range.max
} {
	user == range.also[_]
}

millicores(cpu) = to_number(trim_suffix(cpu, "m")) {
	endswith(cpu, "m")
} else = to_number(cpu) * 1000
