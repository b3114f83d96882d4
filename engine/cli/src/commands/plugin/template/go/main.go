// A celgate plugin with one check and one function.
package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"celgate.dev/celgate"
)

func init() {
	celgate.Check("no-typos", noTypos)
	celgate.Function("distance", distance)
}

// main never runs, but Go needs it.
func main() {}

// Object has the fields that the check reads. The others are skipped.
type Object struct {
	Metadata struct {
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
}

// Settings are the `settings` in policy.yaml.
type Settings struct {
	Labels []string `json:"labels"`
}

// Validate runs when a policy loads. A setting that is left out has its zero value.
func (settings Settings) Validate() error {
	if len(settings.Labels) == 0 {
		return errors.New("labels must have at least one item")
	}
	return nil
}

// noTypos is a check: it finds the labels that are one typo away from a known one.
func noTypos(request *celgate.Request[Object], settings Settings) ([]celgate.Finding, error) {
	if request.Object == nil {
		return nil, nil
	}
	var findings []celgate.Finding
	for _, key := range slices.Sorted(maps.Keys(request.Object.Metadata.Labels)) {
		index := slices.IndexFunc(settings.Labels, func(known string) bool { return distance(key, known) == 1 })
		if index >= 0 && !slices.Contains(settings.Labels, key) {
			findings = append(findings, celgate.Finding{
				Message: fmt.Sprintf("the label '%s' looks like a typo of '%s'", key, settings.Labels[index]),
				Path:    celgate.Path("metadata.labels").Key(key),
			})
		}
	}
	return findings, nil
}

// distance is a function, which CEL sees as `distance(string, string) -> uint`. It counts the
// characters that must be added, removed or changed to turn one text into the other.
func distance(from, to string) uint {
	target := []rune(to)
	row := make([]uint, len(target)+1)
	for column := range row {
		row[column] = uint(column)
	}
	for _, old := range from {
		diagonal := row[0]
		row[0]++
		for column, wanted := range target {
			changed := diagonal
			if old != wanted {
				changed++
			}
			diagonal = row[column+1]
			row[column+1] = min(changed, diagonal+1, row[column]+1)
		}
	}
	return row[len(target)]
}
