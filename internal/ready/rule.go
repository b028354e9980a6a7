// Package ready decides whether a live object is ready, waits until it is, and explains why it is not.
package ready

import (
	"regexp"

	"github.com/stowage-ci/stowage/internal/object"
)

// Rule overrides how an object is judged. The zero Rule judges it by its kind.
type Rule struct {
	// Skip counts the object as ready once it is applied.
	Skip bool
	// Condition names a status condition that must be True.
	Condition string
	// Path is a JSONPath whose value, as text, must be Equals. With no Equals, any value but an empty one will do.
	Path, Equals string
}

// State is how far an object has come.
type State uint8

// The states. Failed is one that waiting will not mend.
const (
	Waiting State = iota
	Ready
	Failed
)

func (s State) String() string { return [...]string{"waiting", "ready", "failed"}[s] }

// Verdict is a state and its cause. Ready has a Reason only where the object is idle by design, which is worth a note.
type Verdict struct {
	State  State
	Reason string
}

const readyCondition = "Ready"

var readyColumn = regexp.MustCompile(`\.status\.conditions\[\?\(\s*@\.type\s*==\s*['"]Ready['"]\s*\)\]`)

// RuleFor returns the rule for one version of a CRD's kind. A printer column on the Ready condition promises that a
// controller will set it, so the condition is awaited even while there is no status yet.
func RuleFor(crd object.Object, version string) Rule {
	for _, column := range versionOf(crd, version).Maps("additionalPrinterColumns") {
		if readyColumn.MatchString(column.Text("jsonPath")) {
			return Rule{Condition: readyCondition}
		}
	}
	return Rule{}
}

// MayGetConditions reports whether one version of a CRD's kind leaves its status to a controller, and has room for
// conditions there.
func MayGetConditions(crd object.Object, version string) bool {
	const open = "x-kubernetes-preserve-unknown-fields"
	served := versionOf(crd, version)
	root := served.Map("schema", "openAPIV3Schema")
	status := root.Map("properties", "status")
	switch {
	case served.Get("subresources", "status") == nil:
		return false
	case status == nil:
		return root.Bool(open)
	}
	return status.Bool(open) || status.Get("properties", "conditions") != nil
}

func versionOf(crd object.Object, version string) object.Object {
	for _, served := range crd.Maps("spec", "versions") {
		if served.Text("name") == version {
			return served
		}
	}
	return nil
}
