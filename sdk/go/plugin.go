// Package celgate lets ordinary Go functions be a celgate plugin.
//
// A plugin offers checks, which judge a request or patch its object, and functions, which CEL rules
// call. Register them in init, since main never runs:
//
//	func init() {
//		celgate.Check("short-name", shortName)
//		celgate.Function("upper", strings.ToUpper)
//	}
//
// [Get], [List] and [Namespace] read other objects. In go test, a [FakeHost] answers them.
package celgate

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// NoSettings are the settings of a check that takes none.
type NoSettings struct{}

// Validator is implemented by settings that can have the right shape and yet make no sense. It is
// called when a policy loads. A setting that the policy leaves out has its zero value.
type Validator interface {
	Validate() error
}

type check struct {
	Name     string `json:"name"`
	validate func(settings []byte) error
	run      func(request, settings []byte) (verdict, error)
}

type verdict struct {
	Findings []Finding `json:"findings"`
	Patch    Patch     `json:"patch,omitempty"`
}

var (
	checks    = []check{}
	functions = []function{}
)

// Check adds a check, which a policy uses as `plugin: {name: PLUGIN, check: NAME}`. The request's
// objects are read as T, and the policy's settings as S. No findings means that the request passes.
// An error means that there is no answer, and the policy's failurePolicy decides.
func Check[T, S any](name string, run func(*Request[T], S) ([]Finding, error)) {
	addCheck(name, func(request *Request[T], settings S) (verdict, error) {
		findings, err := run(request, settings)
		return verdict{Findings: append([]Finding{}, findings...)}, err
	})
}

// Mutation adds a check that changes the object, for the mutations of a MutatingPolicy. It may be
// called on its own output, and must then change nothing.
func Mutation[T, S any](name string, run func(*Request[T], S) (Patch, error)) {
	addCheck(name, func(request *Request[T], settings S) (verdict, error) {
		patch, err := run(request, settings)
		return verdict{Findings: []Finding{}, Patch: patch}, err
	})
}

func addCheck[T, S any](name string, run func(*Request[T], S) (verdict, error)) {
	checks = append(checks, check{
		Name:     name,
		validate: validateSettings[S],
		run: func(requestJSON, settingsJSON []byte) (verdict, error) {
			var request Request[T]
			if err := json.Unmarshal(requestJSON, &request); err != nil {
				return verdict{}, fmt.Errorf("cannot read the request: %w", err)
			}
			var settings S
			if err := json.Unmarshal(settingsJSON, &settings); err != nil {
				return verdict{}, err
			}
			return run(&request, settings)
		},
	})
}

func validateSettings[S any](text []byte) error {
	var settings S
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&settings); err != nil {
		return err
	}
	if validator, ok := any(&settings).(Validator); ok {
		return validator.Validate()
	}
	return nil
}

func checkNamed(name string) (*check, error) {
	for index := range checks {
		if checks[index].Name == name {
			return &checks[index], nil
		}
	}
	return nil, fmt.Errorf("there is no check '%s'", name)
}
