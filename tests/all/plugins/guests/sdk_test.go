//go:build !wasip1

package celgate

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"
)

func TestFakeHost(t *testing.T) {
	host := FakeHost{
		Objects:   []string{`{"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "a", "name": "b"}}`},
		Namespace: `{"kind": "Namespace"}`,
		Now:       time.Unix(7, 0),
	}
	host.Run(func() {
		found, _ := Get[objectHeader]("v1", "Pod", "a", "b")
		missing, _ := Get[objectHeader]("v1", "Pod", "", "b")
		all, _ := List[objectHeader]("v1", "Pod", "")
		others, _ := List[objectHeader]("v1", "Pod", "other")
		namespace, _ := Namespace[objectHeader]()
		Logf(Info, "%s %v %d %d %s %d", found.Metadata.Name, missing, len(all), len(others), namespace.Kind, Now().Unix())
	})
	if !reflect.DeepEqual(host.Logs, []string{"b <nil> 1 0 Namespace 7"}) {
		t.Fatal(host.Logs)
	}
}

func TestRequests(t *testing.T) {
	const object = `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}}`
	deletion, update := DeleteRequest[any](object), UpdateRequest[any](object, object)
	if deletion.Object != nil || deletion.OldObject == nil || deletion.Kind.Group != "apps" || update.OldObject == nil {
		t.Fatal(deletion, update)
	}
}

func TestDurationsAreTextAtAnyDepth(t *testing.T) {
	Function("same", func(all map[string][]time.Duration) map[string][]time.Duration { return all })
	value, err := callFunction("same", []byte(`[{"a": ["-0.5s", "90s"], "b": []}]`))
	if text, _ := json.Marshal(value); err != nil || string(text) != `{"a":["-0.500000000s","90.000000000s"],"b":[]}` {
		t.Fatal(string(text), err)
	}
}
