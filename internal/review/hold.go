package review

import (
	"errors"
	"slices"
	"strings"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/result"
)

// Hold checks the plans for one cluster against its saved preview.
type Hold struct {
	Reviewed result.Cluster
	Sealer   *Sealer
	// Diff returns a change's diff as a saved preview would have it.
	Diff func(*plan.Change) string
}

func refuse(place diag.Place, format string, args ...any) *diag.Error {
	return diag.New(place, "this differs from the reviewed plan: "+format, args...).WithHint("preview again, and review that")
}

// Plan checks all that can be judged before the first write.
func (h Hold) Plan(p *plan.Plan) error {
	problems := []error{h.Removals(p)}
	for _, u := range p.Units {
		if u.Selected && u.Deferred == "" {
			problems = append(problems, h.Unit(u))
		}
	}
	for _, reviewed := range h.Reviewed.Units {
		if p.Unit(reviewed.Name) == nil && !reviewed.Removed && p.Selected == nil {
			problems = append(problems, refuse(diag.Place{Unit: reviewed.Name}, "the unit is no longer in the stack"))
		}
	}
	return errors.Join(problems...)
}

func (h Hold) unit(name string) result.Unit {
	if i := slices.IndexFunc(h.Reviewed.Units, func(u result.Unit) bool { return u.Name == name }); i >= 0 {
		return h.Reviewed.Units[i]
	}
	return result.Unit{}
}

func idOf(o result.Object) object.ID {
	gvk := object.Object{"apiVersion": o.APIVersion, "kind": o.Kind}.GVK()
	return object.ID{Group: gvk.Group, Kind: gvk.Kind, Namespace: o.Namespace, Name: o.Name}
}

// index finds the reviewed objects that an identity could be. Most are named in full.
type index struct {
	exact   map[object.ID][]*result.Object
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
	return append(slices.Clip(x.exact[id]), slices.DeleteFunc(slices.Clone(x.blurred), func(o *result.Object) bool { return !plan.Fits(idOf(*o), id) })...)
}

// Unit checks one unit. Of one that still waits on others it checks what is known by now.
func (h Hold) Unit(u *plan.Unit) error {
	reviewed := h.unit(u.Name)
	if reviewed.Status == result.Deferred {
		return nil
	}
	x, matched := newIndex(reviewed.Objects), map[*result.Object]bool{}
	var problems []error
	for _, c := range u.Changes {
		if !u.Final() && (len(c.Want.DependsOn) > 0 || c.Want.Vague) {
			continue
		}
		var first error
		if c.Action != result.None {
			first = h.withDiffs(refuse(c.Place(), "it would now %s the object, which the preview did not", c.Action), nil, c)
		}
		for _, o := range x.find(c.ID) {
			if matched[o] {
				continue
			}
			if first = h.change(c, o); first == nil || len(x.exact[c.ID]) > 0 {
				matched[o] = true
				break
			}
		}
		problems = append(problems, first)
	}
	for i, o := range reviewed.Objects {
		if u.Final() && o.Seal != nil && !o.Seal.Optional && !matched[&reviewed.Objects[i]] {
			problems = append(problems, refuse(diag.Place{Unit: u.Name, Object: o.Title}, "the unit no longer has the object"))
		}
	}
	return errors.Join(append(problems, h.release(u, reviewed))...)
}

func (h Hold) change(c *plan.Change, o *result.Object) error {
	if o.Seal == nil {
		if c.Action == result.None && o.Action != result.Delete || o.MayChange || o.Kind == object.Namespace.Kind && o.Action == c.Action {
			return nil
		}
		return h.withDiffs(refuse(c.Place(), "the action was %s, and is now %s", o.Action, c.Action), o, c)
	}
	free := freePaths(o.Seal)
	wanted := h.Sealer.wanted(c.Want, free)
	// Where the preview could not see the object, it could not say whether it is there.
	unseen := o.Seal.Found == "" && (h.Sealer.Source == NoKey || o.MayChange || vague(o))
	switch {
	case wanted == "" && !c.Unit.Final():
	case wanted != o.Seal.Wanted:
		return h.withDiffs(refuse(c.Place(), "what the stack asks for has changed"), o, c)
	case c.Action == result.None || unseen && c.Action != result.Replace:
		// It is as it was going to be, as after an apply of this plan that was cut off.
	case c.Action != o.Action && (len(free) == 0 || c.Action == result.Create || o.Action == result.Create):
		return h.withDiffs(refuse(c.Place(), "the action was %s, and is now %s", o.Action, c.Action), o, c)
	case h.Sealer.found(c, free) != o.Seal.Found:
		return h.withDiffs(refuse(c.Place(), "fields that it overwrites have changed in the cluster"), o, c)
	}
	return nil
}

const mostDetails = 20

// withDiffs adds the changed lines that only one of the two diffs has.
func (h Hold) withDiffs(problem *diag.Error, o *result.Object, c *plan.Change) error {
	var reviewed []string
	if o != nil {
		reviewed = strings.Split(o.Diff, "\n")
	}
	now := strings.Split(h.Diff(c), "\n")
	for _, side := range []struct {
		label        string
		lines, other []string
	}{{"reviewed: ", reviewed, now}, {"now:      ", now, reviewed}} {
		shared := map[string]bool{}
		for _, line := range side.other {
			shared[line] = true
		}
		only := slices.DeleteFunc(slices.Clone(side.lines), func(line string) bool { return line == "" || shared[line] || line[0] != '+' && line[0] != '-' })
		for _, line := range only[:min(len(only), mostDetails)] {
			problem.Details = append(problem.Details, side.label+line)
		}
	}
	if problem.Details == nil {
		problem.Details = []string{"the difference is in a field that is not printed"}
	}
	return problem
}

func (h Hold) release(u *plan.Unit, reviewed result.Unit) error {
	r, place := u.Release, diag.Place{Unit: u.Name}
	switch {
	case r == nil || r.Action == result.None:
		return nil
	case reviewed.Release == nil:
		return refuse(place, "it would now deploy the Helm release %s", r.Name)
	case reviewed.Release.Chart != r.Chart || reviewed.Release.To != r.Version:
		return refuse(place, "the chart was %s %s, and is now %s %s", reviewed.Release.Chart, reviewed.Release.To, r.Chart, r.Version)
	case reviewed.Release.Action == result.None && !reviewed.Provisional && (reviewed.Check == result.Unchanged || reviewed.Check == result.DryRun):
		return refuse(place, "it would now make a new revision of the Helm release %s", r.Name)
	}
	var problems []error
	for _, hook := range u.RunningHooks() {
		matches := func(o result.Hook) bool {
			if o.Seal == nil {
				return false
			}
			wanted := h.Sealer.wanted(hook.Want, freePaths(o.Seal))
			return wanted == o.Seal.Wanted || wanted == "" && !u.Final()
		}
		if !slices.ContainsFunc(reviewed.Hooks, matches) {
			problems = append(problems, refuse(diag.Place{Unit: u.Name, Object: hook.Want.Shown.String()}, "the hook is new, or has changed"))
		}
	}
	return errors.Join(problems...)
}

// Removals refuses a deletion that the preview did not show.
func (h Hold) Removals(p *plan.Plan) error {
	indexes := map[string]index{}
	var problems []error
	for _, r := range p.Removals {
		reviewed := h.unit(r.Entry.Unit)
		if r.Fate != apply.Delete || r.Unsure || reviewed.Status == result.Deferred {
			continue
		}
		if _, ok := indexes[reviewed.Name]; !ok {
			indexes[reviewed.Name] = newIndex(reviewed.Objects)
		}
		shown := func(o *result.Object) bool {
			// An object whose name was unknown may have turned out to be another.
			return o.Action == result.Delete || o.MayChange && o.Seal == nil || o.Seal != nil && (o.Seal.Optional || vague(o))
		}
		if !slices.ContainsFunc(indexes[reviewed.Name].find(r.ID), shown) {
			problems = append(problems, refuse(diag.Place{Unit: r.Entry.Unit, Object: plan.Shown(r.Entry).String()}, "it would now delete the object, which the preview did not"))
		}
	}
	return errors.Join(problems...)
}

func vague(o *result.Object) bool { return strings.Contains(o.Namespace+o.Name, "(known after apply") }
