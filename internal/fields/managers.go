// Package fields reads an object's managedFields: who owns a field, what an apply would remove, and how to take over
// the fields of an earlier deployer.
package fields

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/stowage-ci/stowage/internal/object"
)

// set is a node of the FieldsV1 format. Its keys are "f:KEY", "k:{JSON of a list item's keys}", "v:JSON" and ".".
type set map[string]any

func (s set) child(key string) set {
	child, _ := s[key].(map[string]any)
	return child
}

func union(a, b set) set {
	if a == nil {
		return b
	}
	all := maps.Clone(a)
	for key := range b {
		all[key] = map[string]any(union(a.child(key), b.child(key)))
	}
	return all
}

// item returns the node for a list item, or nil.
func (s set) item(item any) set {
	if names := s.keyNames(); names != nil {
		return s.child("k:" + keyOf(item, names))
	}
	encoded, _ := json.Marshal(item)
	return s.child("v:" + string(encoded))
}

// keyNames returns the fields that identify the items of a list, or nil if it is not such a list.
func (s set) keyNames() []string {
	for key := range s {
		var fields map[string]json.RawMessage
		if text, ok := strings.CutPrefix(key, "k:"); ok && json.Unmarshal([]byte(text), &fields) == nil {
			names := make([]string, 0, len(fields))
			for name := range fields {
				names = append(names, name)
			}
			return names
		}
	}
	return nil
}

func (s set) isSet() bool {
	for key := range s {
		if strings.HasPrefix(key, "v:") {
			return true
		}
	}
	return false
}

func keyOf(item any, names []string) string {
	m, _ := item.(map[string]any)
	key := make(map[string]any, len(names))
	for _, name := range names {
		key[name] = m[name]
		if name == "protocol" && m[name] == nil {
			key[name] = "TCP" // The one key field that has a default.
		}
	}
	encoded, _ := json.Marshal(key)
	return string(encoded)
}

// deployers are the beginnings of the manager names of tools that apply whole manifests. What they set becomes ours
// when we take an object over. Controllers and hand edits (kubectl-edit, kubectl-patch, ...) keep their fields.
var deployers = []string{
	"stowage", "helm", "kubectl-client-side-apply", "kubectl-create", "kubectl-replace", "kubectl-last-applied",
	"kustomize-controller", "argocd-controller", "pulumi", "terraform", "kluctl", "kapp", "nelm", "werf",
}

// isDeployer reports whether a manager applies whole manifests.
func isDeployer(manager string) bool {
	for _, prefix := range deployers {
		if strings.HasPrefix(strings.ToLower(manager), prefix) {
			return true
		}
	}
	return manager == "kubectl"
}

type entry object.Object

func entries(live object.Object) []entry {
	var all []entry
	for _, e := range live.Maps("metadata", "managedFields") {
		all = append(all, entry(e))
	}
	return all
}

func (e entry) text(key string) string { return object.Object(e).Text(key) }
func (e entry) fields() set            { return set(object.Object(e).Map("fieldsV1")) }
func (e entry) deployed() bool         { return e.text("subresource") == "" && isDeployer(e.text("manager")) }

func (e entry) appliedBy(manager string) bool {
	return e.text("manager") == manager && e.text("operation") == "Apply" && e.text("subresource") == ""
}

// split returns the fields of deployers, ourselves included, and those of everyone else.
func split(live object.Object) (ours, theirs set) {
	for _, e := range entries(live) {
		if e.deployed() {
			ours = union(ours, e.fields())
		} else {
			theirs = union(theirs, e.fields())
		}
	}
	// The server folds stringData into data, but records the name that the deployer used.
	if folded := ours.child("f:stringData"); folded != nil && live.ID().Is(object.Secret) {
		ours = union(ours, set{"f:data": map[string]any(folded)})
	}
	return ours, theirs
}

// HandOver returns managedFields in which manager's apply owns what any deployer owned, so that its next apply removes
// the fields that the manifest no longer has. It returns nil if that is so already.
func HandOver(live object.Object, manager string) []any {
	var kept []any
	version := ""
	for _, e := range entries(live) {
		switch {
		case !e.deployed():
			kept = append(kept, map[string]any(e))
		case !e.appliedBy(manager), live.ID().Is(object.Secret) && len(e.fields().child("f:stringData")) > 0:
			// Helm 4 applies stringData under the name that we use for charts, and so owns none of the data.
			version = e.text("apiVersion")
		}
	}
	if version == "" {
		return nil
	}
	ours, _ := split(live)
	return append(kept, map[string]any{
		"manager": manager, "operation": "Apply", "apiVersion": version, "fieldsType": "FieldsV1", "fieldsV1": map[string]any(ours),
	})
}

// Owner returns a manager, other than manager's own apply, that set the field at the path or a part of it.
func Owner(live object.Object, path object.Path, manager string) string {
	for _, e := range entries(live) {
		if !e.appliedBy(manager) && e.text("subresource") != "status" && owns(e.fields(), live, path) {
			return e.text("manager")
		}
	}
	return ""
}

// Deployed reports whether a deployer set the field, so that an apply without it would take it away.
func Deployed(live object.Object, path object.Path) bool {
	ours, _ := split(live)
	return owns(ours, live, path)
}

func owns(s set, live object.Object, path object.Path) bool {
	for i, step := range path {
		if len(s) == 0 {
			// A node without children is a list or mapping that is owned whole.
			_, exists := live.At(path)
			return s != nil && i > 0 && exists
		}
		if item, _ := live.At(path[:i+1]); step.Item {
			s = s.item(item)
		} else {
			s = s.child("f:" + step.Key)
		}
	}
	return s != nil
}

// LastEditor returns who last wrote the object, apart from its status and from manager's own apply.
func LastEditor(live object.Object, manager string) string {
	var name, latest string
	for _, e := range entries(live) {
		if !e.appliedBy(manager) && e.text("subresource") != "status" && e.text("time") >= latest {
			name, latest = e.text("manager"), e.text("time")
		}
	}
	return name
}
