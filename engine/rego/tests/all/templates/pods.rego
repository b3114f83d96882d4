package lib.pods

containers[container] {
	container := input.review.object.spec.containers[_]
} {
	container := input.review.object.spec.initContainers[_]
}

is_exempt(container) {
	strings.any_prefix_match(container.image, input.parameters.exempt)
}
