package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/inventory"
	"github.com/stowage-ci/stowage/internal/kinds"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/result"
)

// Replan plans a unit again at its turn in an apply, if what it needs has changed its inputs. It reports whether it did.
// Units call it side by side, and read each other's plans, so a unit's plan changes only under the replanning lock.
func (p *Plan) Replan(ctx context.Context, u *Unit) (bool, error) {
	place := diag.Place{Unit: u.Name}
	newKinds, err := p.expectsNewKinds(ctx, u)
	if err != nil {
		return false, diag.Within(place, err)
	}
	if !newKinds {
		if holds, err := p.inputsHold(ctx, u); holds || err != nil {
			return false, diag.Within(place, err)
		}
	}
	p.replanning.Lock()
	defer p.replanning.Unlock()
	if newKinds {
		if err := p.discover(ctx); err != nil {
			return false, err
		}
	}
	u.live = apply.NewObserver(p.Client, p.Owner)
	p.renderRound(ctx, []*Unit{u})
	p.compareRound(ctx, []*Unit{u})
	if u.Err != nil {
		return true, u.problem()
	}
	return true, p.namespacesOf(ctx, u)
}

// atItsTurn reports whether the unit is being planned again, with all that it needs in place.
func (p *Plan) atItsTurn(u *Unit) bool { return u.live != p.live }

// inputsHold reports whether the outputs that a unit reads, and the objects that it looks up, are as they were planned.
func (p *Plan) inputsHold(ctx context.Context, u *Unit) (bool, error) {
	if !u.Final() {
		return false, nil
	}
	if len(u.Reads) > 0 {
		_, source, err := p.load(ctx, u)
		if err != nil || source == nil || source.Digest != u.source.Digest {
			return false, err
		}
	}
	if u.Release == nil || !p.needsWrite(u) {
		return true, nil
	}
	others := slices.DeleteFunc(slices.Clone(u.Release.Lookups), func(l inventory.Lookup) bool { return l.Answer == ownObject })
	return p.lookupsHold(ctx, u, others)
}

// expectsNewKinds reports whether the unit has to be planned with what the cluster serves now.
func (p *Plan) expectsNewKinds(ctx context.Context, u *Unit) (bool, error) {
	switch {
	case u.awaitsKinds || u.Deferred != "":
		return true, nil
	case u.Release == nil || !p.needsWrite(u):
		return false, nil
	}
	return p.kindsAppeared(ctx, u.Release)
}

// kindsAppeared reports whether the cluster has come to serve what a chart asked about, or looked up, in vain.
func (p *Plan) kindsAppeared(ctx context.Context, r *Release) (bool, error) {
	var missed []string
	readsAll := false
	for question, answer := range r.Asked {
		if strings.HasPrefix(question, everyAPIVersion) {
			readsAll = true
		} else if !answer {
			missed = append(missed, question)
		}
	}
	for _, l := range r.Lookups {
		if _, served := p.refOf(lookupID(l), ""); !served {
			missed = append(missed, l.APIVersion+"/"+l.Kind)
		}
	}
	if len(missed) == 0 && !readsAll {
		return false, nil
	}
	catalog, err := p.Client.Discover(ctx)
	if err != nil {
		return false, err
	}
	now := kinds.New(catalog, nil)
	isNew := func(version string) bool { return !p.Kinds().HasAPIVersion(version) }
	return slices.ContainsFunc(missed, now.HasAPIVersion) || readsAll && slices.ContainsFunc(now.APIVersions(), isNew), nil
}

// needsWrite reports whether anything that the unit needs, at any remove, changes in this run.
func (p *Plan) needsWrite(u *Unit) bool {
	return slices.ContainsFunc(p.needsOf(u), func(need *Unit) bool { return need.Selected && (!need.Final() || need.Writes()) })
}

// needsOf returns the units that a unit needs, at any remove.
func (p *Plan) needsOf(u *Unit) (needs []*Unit) {
	seen := map[string]bool{}
	for queue := slices.Clone(u.Needs); len(queue) > 0; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		need := p.Unit(queue[0])
		seen[need.Name] = true
		needs = append(needs, need)
		queue = append(queue, need.Needs...)
	}
	return needs
}

// DefinitionChanges reports whether the run changes the CRD, served already, of a custom resource.
func (p *Plan) DefinitionChanges(c *Change) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	crd := p.wanted[object.ID{Group: object.CRD.Group, Kind: object.CRD.Kind, Name: c.Resource.Plural + "." + c.ID.Group}]
	return crd != nil && crd.Action == result.Update
}

// noteLookups says where a chart has looked up an object that a unit before it is about to change.
func (p *Plan) noteLookups(u *Unit) {
	if u.Release == nil || p.Purpose != Preview {
		return
	}
	var units []string
	p.mutex.Lock()
	for _, l := range u.Release.Lookups {
		if c := p.wanted[lookupID(l)]; c != nil && c.Unit != u && c.Unit.Selected && c.Action != result.None {
			units = append(units, c.Unit.Name)
		}
	}
	p.mutex.Unlock()
	slices.Sort(units)
	for _, name := range slices.Compact(units) {
		note := "it looks up what the unit " + name + " changes in this run, and would only see that with needs: [" + name + "]"
		if slices.ContainsFunc(p.needsOf(u), func(need *Unit) bool { return need.Name == name }) {
			note = "it looks up what the unit " + name + " changes in this run, so it is rendered again at its turn and may differ"
		}
		u.Notes = append(u.Notes, note)
	}
}
