package t

import rego.v1

import data.lib.pods

labels := object.get(input.review.object.metadata, "labels", {})

default tier := "none"

tier := labels.tier

ports[container.name] contains port.containerPort if {
	some container in pods.containers
	some port in container.ports
}

violation contains {"msg": sprintf("the tier %s is unknown", [tier])} if not tier in {"web", "db"}

violation contains {"msg": "the app is not listed"} if not labels.app in input.parameters.apps

violation contains {"msg": sprintf("ports below 1024: %v", [ports])} if {
	some numbers in ports
	not all_high(numbers)
}

violation contains {"msg": sprintf("%v is %v", [concat(".", [sprintf("%v", [key]) | some key in path]), value])} if {
	walk(input.review.object.spec, [path, value])
	path[count(path) - 1] == "privileged"
}

violation contains {"msg": sprintf("%v is from elsewhere", [container.image])} if {
	some container in pods.containers
	not pods.is_exempt(container)
	count([1 | some pattern in input.parameters.images; glob.match(pattern, ["/"], container.image)]) == 0
}

all_high(numbers) if {
	every number in numbers {
		number >= 1024
	}
}
