package main

import (
	"slices"
	"testing"

	"celgate.dev/celgate"
)

func TestFindsAMistypedLabel(t *testing.T) {
	request := celgate.CreateRequest[Object](`{"metadata": {"labels": {"tem": "a", "app": "b"}}}`)
	findings, err := noTypos(request, Settings{Labels: []string{"team"}})
	typo := celgate.Finding{Message: "the label 'tem' looks like a typo of 'team'", Path: "metadata.labels.tem"}
	if err != nil || !slices.Equal(findings, []celgate.Finding{typo}) {
		t.Fatal(findings, err)
	}
}
