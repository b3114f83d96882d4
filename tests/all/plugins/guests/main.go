// The plugin of lib.rs, in Go.
package main

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"celgate.dev/celgate"
)

type request = celgate.Request[any]

type namespace struct {
	Metadata struct{ Labels map[string]string }
}

func init() {
	celgate.Check("by-name", byName)
	celgate.Mutation("add-team", func(_ *request, settings struct{ Team string }) (celgate.Patch, error) {
		return celgate.Patch{}.Add("/metadata/labels/"+celgate.EscapeKey("example.com/team"), settings.Team), nil
	})
	celgate.Function("count", func(kind string) (int, error) {
		found, err := celgate.List[any]("v1", kind, "")
		return len(found), err
	})
	celgate.Function("later", time.Time.Add)
	celgate.Function("half", func(wait time.Duration) time.Duration { return wait / 2 })
	celgate.Function("reversed", func(bytes []byte) []byte { slices.Reverse(bytes); return bytes })
	celgate.Function("numbers", func(a int64, b uint64, c float64) float64 { return float64(a) + float64(b) + c })
	celgate.Function("keys", func(all map[string]any) []string { return slices.Sorted(maps.Keys(all)) })
	celgate.Function("known", func(name string) (bool, error) {
		found, err := celgate.Get[any]("v1", "Namespace", "", name)
		return found != nil, err
	})
	celgate.Function("random", rand.Float64)
}

func main() {}

var kept []byte

func byName(request *request, _ celgate.NoSettings) ([]celgate.Finding, error) {
	switch request.Name {
	case "panic":
		panic("the " + request.Name + " was deliberate")
	case "error":
		return nil, errors.New("there is no answer")
	case "loop":
		for {
		}
	case "hog":
		kept = make([]byte, 100<<20)
	case "recursion":
		recurse()
	case "flood":
		return slices.Repeat([]celgate.Finding{{Message: strings.Repeat("x", 1000)}}, 2000), nil
	case "leak":
		return []celgate.Finding{{Message: "a leak", Path: celgate.Path("metadata.labels").Key("it's.secret"), Sensitive: true}}, nil
	case "file":
		_, err := os.ReadFile("policy.yaml")
		return nil, err
	case "context":
		own, err := celgate.Namespace[namespace]()
		return []celgate.Finding{{Message: fmt.Sprintf("%d %t %s", time.Now().Unix(), request.DryRun, own.Metadata.Labels["tier"])}}, err
	case "secret":
		secret, _ := celgate.Get[any]("v1", "Secret", "default", "key")
		panic(fmt.Sprint("it saw ", *secret))
	case "exit":
		os.Exit(0)
	case "sleep":
		time.Sleep(time.Hour)
	case "print":
		fmt.Println("it was printed")
	default:
		celgate.Logf(celgate.Info, "all is %s", "well")
	}
	return nil, nil
}

func recurse() int {
	return recurse() + 1
}
