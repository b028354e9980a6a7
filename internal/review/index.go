package review

import (
	"slices"
	"strings"

	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/result"
)

func idOf(o result.Object) object.ID {
	gvk := object.Object{"apiVersion": o.APIVersion, "kind": o.Kind}.GVK()
	return object.ID{Group: gvk.Group, Kind: gvk.Kind, Namespace: o.Namespace, Name: o.Name}
}

// index finds the reviewed objects that an identity could be. Most are named in full.
type index struct {
	exact map[object.ID][]*result.Object
	// blurred are those with a hidden or unknown part in their names, which reads as text in parentheses.
	blurred []*result.Object
}

func newIndex(objects []result.Object) index {
	x := index{exact: map[object.ID][]*result.Object{}}
	for i, o := range objects {
		if strings.Contains(o.Namespace+o.Name, "(") {
			x.blurred = append(x.blurred, &objects[i])
		} else {
			x.exact[idOf(o)] = append(x.exact[idOf(o)], &objects[i])
		}
	}
	return x
}

func (x index) find(id object.ID) []*result.Object {
	found := slices.Clone(x.exact[id])
	for _, o := range x.blurred {
		if plan.Fits(idOf(*o), id) {
			found = append(found, o)
		}
	}
	return found
}

func vague(o *result.Object) bool { return strings.Contains(o.Namespace+o.Name, "(known after apply") }
