// The typed check of src/lib.rs, in Go.
package main

import (
	"strings"

	"celgate.dev/celgate"
)

type pod struct {
	Spec struct{ Containers []struct{ Image string } }
}

type settings struct{ Registry string }

func init() {
	celgate.Check("go", untrusted)
}

func main() {}

func untrusted(request *celgate.Request[pod], settings settings) (findings []celgate.Finding, _ error) {
	for index, container := range request.Object.Spec.Containers {
		if !strings.HasPrefix(container.Image, settings.Registry) {
			findings = append(findings, celgate.Finding{
				Message: container.Image + " is not from " + settings.Registry,
				Path:    celgate.Path("spec.containers").Index(index).Key("image"),
			})
		}
	}
	return findings, nil
}
