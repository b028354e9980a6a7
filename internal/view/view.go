// Package view turns a plan, carried out or not, into a result that is safe to print.
package view

import (
	"cmp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/censor"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/release"
	"github.com/stowage-ci/stowage/internal/result"
	"github.com/stowage-ci/stowage/internal/review"
)

// Both holds something once for each audience.
type Both[T any] [2]T

// Options says how to describe a plan.
type Options struct {
	// Unreached is the status of what has no outcome: planned in a preview, and held back in an apply.
	Unreached result.Status
	// Sealer is nil where the result is not going to be saved.
	Sealer *review.Sealer
}

type viewer struct {
	Options
	plan *plan.Plan
}

var audiences = []censor.Audience{censor.Log, censor.Comment}

// Units describes the plan's units in order, and then those that are removed.
func Units(p *plan.Plan, options Options) (units Both[[]result.Unit]) {
	v, told := viewer{options, p}, declaredNamespaces(p.Units)
	for _, u := range p.Units {
		if !u.Selected {
			continue
		}
		unknown, objects := v.unknownNamespaces(u, told), v.objects(slices.Concat(p.NamespacesOf(u), u.Changes))
		for _, audience := range audiences {
			unit := v.unit(u, audience)
			unit.Objects = slices.Insert(objects[audience], 0, unknown...)
			units[audience] = append(units[audience], unit)
		}
	}
	for _, r := range p.Removals {
		if r.Fate == apply.Forget && r.Reason == "" {
			continue
		}
		o := v.removal(r)
		for _, audience := range audiences {
			unit := v.find(&units[audience], cmp.Or(r.Entry.Unit, p.Stack.Name))
			unit.Objects = append(unit.Objects, o[audience])
			if unit.Removed && unit.Status != result.Failed && r.Status != result.Done {
				unit.Status = o[audience].Status
			}
		}
	}
	for _, uninstall := range p.Uninstalls {
		for _, audience := range audiences {
			v.addUninstall(v.find(&units[audience], uninstall.Unit), uninstall, audience)
		}
	}
	return units
}

// find returns the named unit, which it adds as a removed one if it is not there.
func (v viewer) find(units *[]result.Unit, name string) *result.Unit {
	i := slices.IndexFunc(*units, func(u result.Unit) bool { return u.Name == name })
	if i < 0 {
		status := result.Done
		if v.Unreached == result.Planned {
			status = result.Planned
		}
		i, *units = len(*units), append(*units, result.Unit{Name: name, Removed: true, Status: status})
	}
	return &(*units)[i]
}

func (v viewer) objects(changes []*plan.Change) (objects Both[[]result.Object]) {
	objects = Both[[]result.Object]{make([]result.Object, len(changes)), make([]result.Object, len(changes))}
	var all errgroup.Group
	all.SetLimit(runtime.GOMAXPROCS(0))
	for i, c := range changes {
		all.Go(func() error {
			both := v.change(c)
			objects[censor.Log][i], objects[censor.Comment][i] = both[censor.Log], both[censor.Comment]
			return nil
		})
	}
	_ = all.Wait()
	return objects
}

func (v viewer) unit(u *plan.Unit, audience censor.Audience) result.Unit {
	safe := func(text string) string { return v.plan.Censor.Message(text, audience) }
	unit := result.Unit{
		Name: u.Name, Status: cmp.Or(u.Status, v.Unreached), WaitsOn: u.WaitsOn, Seconds: u.Took.Seconds(),
		Provisional: len(u.WaitsOn) > 0 && u.Deferred == "",
	}
	why := ""
	unit.Check, why = weakestCheck(u)
	switch {
	case u.Err != nil:
		unit.Status = result.Failed
	case u.Deferred != "" && unit.Status == result.Planned:
		unit.Status, why = result.Deferred, u.Deferred+", so this preview has not reviewed it"
	}
	if v.Unreached != result.Planned {
		why = ""
	}
	unit.Reason = safe(cmp.Or(u.Remark, why))
	for _, note := range u.Notes {
		unit.Notes = append(unit.Notes, safe(note))
	}
	if r := u.Release; r != nil && r.Action != "" {
		unit.Release = &result.Release{
			Name: safe(r.Name), Namespace: safe(r.Namespace), Chart: r.Chart, From: r.From, To: r.Version,
			Action: r.Action, Revision: r.Revision,
		}
		if u.Status == result.Done && r.Action != result.None && audience == censor.Log {
			unit.Release.Notes = v.plan.Censor.Field(r.Notes, audience)
		}
		if u.RunningHooks() != nil {
			unit.Hooks = v.hooks(u.Hooks, r.Operation, audience)
		}
	}
	return unit
}

func weakestCheck(u *plan.Unit) (check result.Check, why string) {
	strongestFirst := []result.Check{"", result.Unchanged, result.DryRun, result.Schema, result.Rendered}
	var reasons []string
	for _, c := range u.Changes {
		if slices.Index(strongestFirst, c.Check) > slices.Index(strongestFirst, check) {
			check = c.Check
		}
		if c.Unchecked != "" && !slices.Contains(reasons, c.Unchecked) {
			reasons = append(reasons, c.Unchecked)
		}
	}
	return check, strings.Join(reasons, "; ")
}

func (v viewer) hooks(hooks []*plan.Hook, operation release.Operation, audience censor.Audience) (described []result.Hook) {
	for _, event := range []string{operation.Before(), operation.After()} {
		for _, hook := range plan.HooksOn(hooks, event) {
			h := result.Hook{
				Event: event, Title: v.plan.Censor.Title(v.plan.Censor.ID(hook.Want.Shown), hook.Want.Masks, audience), Weight: hook.Weight,
				Status: cmp.Or(hook.Ran[event], v.Unreached),
			}
			if v.Sealer != nil && operation != release.Delete {
				h.Seal = v.Sealer.Hook(hook)
			}
			described = append(described, h)
		}
	}
	return described
}

func (v viewer) addUninstall(unit *result.Unit, uninstall *plan.Uninstall, audience censor.Audience) {
	name, namespace := v.plan.Censor.Message(uninstall.Name, audience), v.plan.Censor.Message(uninstall.Namespace, audience)
	unit.Hooks = append(unit.Hooks, v.hooks(uninstall.Hooks, release.Delete, audience)...)
	if uninstall.Status != result.Done && unit.Removed && unit.Status != result.Failed {
		unit.Status = cmp.Or(uninstall.Status, v.Unreached)
	}
	if unit.Release != nil {
		unit.Notes = append(unit.Notes, "its earlier Helm release, "+name+" in "+namespace+", is uninstalled")
		return
	}
	unit.Release = &result.Release{Name: name, Namespace: namespace, Chart: uninstall.Chart, From: uninstall.Version, Action: result.Delete}
}

func identify(id object.ID, version string) result.Object {
	return result.Object{
		APIVersion: id.GroupKind().WithVersion(version).GroupVersion().String(), Kind: id.Kind, Namespace: id.Namespace, Name: id.Name,
	}
}

// Changes reports whether the plan changes the cluster or, with possibly, whether it may.
func Changes(p *plan.Plan, possibly bool) bool {
	changes := func(c *plan.Change) bool { return c.Action != result.None || possibly && c.MayChange }
	return len(p.Uninstalls) > 0 || slices.ContainsFunc(p.Namespaces, changes) ||
		slices.ContainsFunc(p.Removals, func(r *plan.Removal) bool { return r.Writes() && r.Fate != apply.Forget }) ||
		slices.ContainsFunc(p.Units, func(u *plan.Unit) bool {
			return u.Selected && (slices.ContainsFunc(u.Changes, changes) || u.Release != nil && u.Release.Action != result.None ||
				possibly && (len(u.WaitsOn) > 0 || u.Deferred != ""))
		})
}
