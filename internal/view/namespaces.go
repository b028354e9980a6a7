package view

import (
	"strings"

	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/result"
)

// unknownNamespaces describes the Namespaces that the unit's new objects need, and whose names are not known yet.
// told holds those that the stack declares, or that an earlier unit needs too.
func (v viewer) unknownNamespaces(u *plan.Unit, told map[string]bool) (objects []result.Object) {
	for _, c := range u.Changes {
		name := c.Shown().Namespace
		if c.Action != result.Create || told[name] || !strings.Contains(c.ID.Namespace, "(known after apply") {
			continue
		}
		told[name] = true
		id := object.NamespaceID(name)
		o := identify(id, "v1")
		o.Title, o.Action, o.Status, o.Reason = id.String(), result.Create, v.Unreached, "unless it exists by then"
		objects = append(objects, o)
	}
	return objects
}

func declaredNamespaces(units []*plan.Unit) map[string]bool {
	names := map[string]bool{}
	for _, u := range units {
		for _, c := range u.Changes {
			if c.ID.Is(object.Namespace) {
				names[c.Shown().Name] = true
			}
		}
	}
	return names
}
