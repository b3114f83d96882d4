//go:build !wasip1

package celgate

import (
	"encoding/json"
	"strings"
	"time"
)

// FakeHost stands in for celgate, so that go test needs no WebAssembly. Tests that use one must not
// run in parallel.
type FakeHost struct {
	// Objects answer lookups. Each is JSON with an apiVersion, a kind and metadata.
	Objects []string
	// Namespace is the request's Namespace as JSON, or empty.
	Namespace string
	// Now is the request's time. By default it is the system's.
	Now time.Time
	// Logs has what was logged.
	Logs []string
}

var currentHost *FakeHost

// Run calls body with this as the host.
func (host *FakeHost) Run(body func()) {
	defer func(earlier *FakeHost) { currentHost = earlier }(currentHost)
	currentHost = host
	body()
}

// CreateRequest is a request to create the object in the JSON text. The kind, name and namespace are
// the object's; set other fields afterwards. It panics if the text cannot be read as a T.
func CreateRequest[T any](object string) *Request[T] {
	header := mustRead[objectHeader](object)
	group, version, hasGroup := strings.Cut(header.APIVersion, "/")
	if !hasGroup {
		group, version = "", group
	}
	return &Request[T]{
		Operation: "CREATE",
		Kind:      GroupVersionKind{group, version, header.Kind},
		Name:      header.Metadata.Name,
		Namespace: header.Metadata.Namespace,
		Object:    mustRead[*T](object),
	}
}

// UpdateRequest is a request to change oldObject into object.
func UpdateRequest[T any](oldObject, object string) *Request[T] {
	request := CreateRequest[T](object)
	request.Operation, request.OldObject = "UPDATE", mustRead[*T](oldObject)
	return request
}

// DeleteRequest is a request to delete oldObject.
func DeleteRequest[T any](oldObject string) *Request[T] {
	request := CreateRequest[T](oldObject)
	request.Operation, request.OldObject, request.Object = "DELETE", request.Object, nil
	return request
}

type objectHeader struct {
	APIVersion, Kind string
	Metadata         struct{ Name, Namespace string }
}

func mustRead[T any](text string) (value T) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(err)
	}
	return value
}

func requireHost() *FakeHost {
	if currentHost == nil {
		panic("a lookup in a test must be inside FakeHost.Run")
	}
	return currentHost
}

func hostLog(_ Level, message string) {
	if currentHost == nil {
		println(message)
		return
	}
	currentHost.Logs = append(currentHost.Logs, message)
}

func hostNow() time.Time {
	if currentHost == nil || currentHost.Now.IsZero() {
		return time.Now()
	}
	return currentHost.Now
}

func hostNamespace() []byte {
	if requireHost().Namespace == "" {
		return nil
	}
	return []byte(currentHost.Namespace)
}

func hostGet(apiVersion, kind, namespace, name string) []byte {
	for _, object := range objectsOf(apiVersion, kind, namespace) {
		if metadata := mustRead[objectHeader](object).Metadata; metadata.Namespace == namespace && metadata.Name == name {
			return []byte(object)
		}
	}
	return nil
}

func hostList(apiVersion, kind, namespace string) []byte {
	return []byte("[" + strings.Join(objectsOf(apiVersion, kind, namespace), ",") + "]")
}

func objectsOf(apiVersion, kind, namespace string) (found []string) {
	for _, object := range requireHost().Objects {
		header := mustRead[objectHeader](object)
		if header.APIVersion == apiVersion && header.Kind == kind && (namespace == "" || header.Metadata.Namespace == namespace) {
			found = append(found, object)
		}
	}
	return found
}
