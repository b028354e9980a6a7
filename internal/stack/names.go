package stack

import (
	"slices"
	"strings"

	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/graph"
)

// nameSet holds the names of units, clusters or outputs.
type nameSet struct {
	all []string
	has map[string]bool
	// complete is false if some names could not be read, so that no name can be called wrong.
	complete bool
}

// find matches a name as an expression does: exactly, or else in any case.
func (s nameSet) find(name string) (string, bool) {
	if s.has[name] {
		return name, true
	}
	i := slices.IndexFunc(s.all, func(other string) bool { return strings.EqualFold(name, other) })
	if i < 0 {
		return "", false
	}
	return s.all[i], true
}

// lacks records that a name is not in the set, which is a problem if the set is complete.
func (r *reader) lacks(names nameSet, place diag.Place, owner, what, name string) {
	if names.complete {
		r.fail(diag.New(place, "%s has no %s named %s", owner, what, name).WithHint("%s", diag.Suggest(name, names.all)))
	}
}

// listed returns those items of a list that are plain and known, each of which must be one of the names.
func (r *reader) listed(list node, what string, names nameSet) []string {
	var listed []string
	for _, item := range items(list.tree) {
		switch {
		case !item.Known() || isExpression(item):
		case names.has[item.Text]:
			listed = appendNew(listed, item.Text)
		default:
			r.lacks(names, list.placeOf(item), "the stack", what, item.Display())
		}
	}
	return listed
}

// needer is a unit or a cluster, as far as their order goes.
type needer interface {
	comparable
	describe() (name string, needs []string, place diag.Place)
}

func (c *Cluster) describe() (string, []string, diag.Place) {
	return c.Name, c.Needs, c.node.child("needs").place
}

func (d *Declared) describe() (string, []string, diag.Place) {
	return d.Name, d.Needs, d.node.child("needs").place
}

// inOrder puts what is needed first. With a cycle it returns the order given, and an error that shows the path.
func inOrder[T needer](all []T, what string) ([]T, error) {
	byName := make(map[string]T, len(all))
	var names []string
	for _, one := range all {
		name, _, _ := one.describe()
		byName[name], names = one, append(names, name)
	}
	names, cycle := graph.Sort(names, func(name string) []string {
		_, needs, _ := byName[name].describe()
		return needs
	})
	if cycle != nil {
		_, _, place := byName[cycle[0]].describe()
		return all, diag.New(place, "%s need each other in a cycle: %s", what, strings.Join(cycle, " -> ")).
			WithHint("remove one of these needs; reading an output counts as one")
	}
	sorted := make([]T, len(names))
	for i, name := range names {
		sorted[i] = byName[name]
	}
	return sorted, nil
}
