package plan

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/censor"
	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/inventory"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/release"
	"github.com/stowage-ci/stowage/internal/result"
	"github.com/stowage-ci/stowage/internal/taint"
)

// compareRound turns the rendered units of a round into changes.
func (p *Plan) compareRound(ctx context.Context, round []*Unit) {
	for _, u := range round {
		if u.Err == nil {
			u.Err = p.want(u)
		}
	}
	if p.Purpose == Print {
		return
	}
	p.passUnreachable(round)
	selected := slices.DeleteFunc(slices.Clone(round), func(u *Unit) bool { return !u.Selected || u.Settled })
	eachUnit(selected, func(u *Unit) error { return p.look(ctx, u) })
	// How a custom resource can be checked depends on whether its CRD changes.
	for _, brought := range []bool{false, true} {
		eachUnit(selected, func(u *Unit) error {
			return p.compare(ctx, slices.DeleteFunc(slices.Clone(u.Changes), func(c *Change) bool {
				return p.Kinds().Brought(c.ID.GroupKind()) != brought
			}))
		})
	}
	for _, u := range round {
		if u.failure != nil && !p.needsWrite(u) {
			u.Err = u.failure
		}
		if u.Err == nil && u.Selected && u.Deferred == "" {
			u.Err = p.checkKinds(u)
			p.concludeRelease(u)
			p.noteLookups(u)
		}
	}
	eachUnit(round, func(u *Unit) error { return p.predictOutputs(ctx, u) })
}

// want makes a change of each of the unit's objects, and claims their identities for it.
func (p *Plan) want(u *Unit) error {
	var masked []censor.Masked
	unclaimed := sync.OnceValue(func() unclaimed { return p.unclaimedBy(u) })
	for _, o := range u.objects {
		o.Shown = p.Censor.ID(o.Shown)
		masked = append(masked, censor.Masked{Body: o.Body, Masks: o.Masks, Keys: o.SecretKeys})
		u.hasSecrets = u.hasSecrets || o.ID.Is(object.Secret)
		step := p.stepFor(u, o)
		if hook := release.HookOf(o.Rendered); hook != nil {
			if !hook.IsTest() {
				u.Hooks = append(u.Hooks, &Hook{Hook: hook, Step: step, Want: o, Ran: map[string]result.Status{}})
			}
			continue
		}
		c := &Change{Step: step, Unit: u, Want: o, Action: result.None}
		if o.Vague {
			unclaimed().guessIdentity(c)
		}
		c.Recorded = p.entries[c.ID]
		if o.Rendered.FromCRDs {
			c.Role = inventory.ChartCRD
		}
		u.Changes = append(u.Changes, c)
	}
	p.Censor.Objects(masked)
	return p.claimIdentities(u)
}

// claimIdentities drops the unit's exact repeats of an object, and fails any other object that is wanted twice.
func (p *Plan) claimIdentities(u *Unit) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var problems []error
	u.Changes = slices.DeleteFunc(u.Changes, func(c *Change) bool {
		first := p.wanted[c.ID]
		switch {
		case c.vague():
		case first == nil:
			p.wanted[c.ID] = c
			if c.Body.Map("spec", "scaleTargetRef") != nil {
				p.scalers[c.ID.Namespace] = append(p.scalers[c.ID.Namespace], c.Body)
			}
		case first.Unit == u && object.Equal(first.Body, c.Body):
			return true
		default:
			problems = append(problems, twice(first, c))
			return true
		}
		return false
	})
	return errors.Join(problems...)
}

func twice(first, second *Change) error {
	where := first.Place()
	where.Object = ""
	problem := diag.New(second.Place(), "the object is also in %s", where)
	if first.Role == inventory.ChartCRD || second.Role == inventory.ChartCRD {
		return problem.WithHint("set skipCRDs on the chart, or remove the other copy")
	}
	return problem.WithHint("keep one of the two")
}

func (p *Plan) stepFor(u *Unit, o *taint.Object) apply.Step {
	resource, _ := p.Kinds().Resource(o.Body.GVK())
	step := apply.Step{Ref: apply.Ref{Resource: resource, ID: o.ID}, Body: o.Body, Stamp: apply.Stamp{Owner: p.Owner}}
	step.Stamp.Chart = u == nil || u.Release != nil
	if u == nil {
		return step
	}
	if u.Release != nil && o.Rendered.Hook == nil && !o.Rendered.FromCRDs {
		step.Stamp.Release = releaseID(u.Release.Release)
	}
	for _, rule := range u.Spec.Ignore {
		if rule.Selector.Matches(o.ID) {
			step.Carry = append(step.Carry, rule.Paths...)
		}
	}
	return step
}

// checkKinds fails a kind that nothing brings. An operator that the unit needs may still install a whole new group.
func (p *Plan) checkKinds(u *Unit) error {
	var problems []error
	check := func(o *taint.Object) {
		gvk := o.Body.GVK()
		if _, known := p.Kinds().Resource(gvk); known {
			return
		}
		problem, groupKnown := p.Kinds().Missing(gvk)
		mayCome := p.Client == nil || u.live == p.live && (p.needsWrite(u) || p.anyDeferred())
		if groupKnown || !mayCome {
			place := o.Rendered.Place
			place.Object = o.Shown.String()
			problems = append(problems, diag.Within(place, problem))
			return
		}
		note := "nothing in the stack defines " + gvk.Kind + " (" + gvk.GroupVersion().String() + "), so it is not checked"
		if !slices.Contains(u.Notes, note) {
			u.awaitsKinds, u.Notes = p.Client != nil, append(u.Notes, note)
		}
	}
	for _, c := range u.Changes {
		if c.Want != nil && !c.Unreachable() {
			check(c.Want)
		}
	}
	for _, hook := range u.RunningHooks() {
		check(hook.Want)
	}
	return errors.Join(problems...)
}

func (p *Plan) anyDeferred() bool {
	return slices.ContainsFunc(p.Units, func(u *Unit) bool { return u.Deferred != "" })
}

// RunningHooks returns the hooks that applying the unit runs.
func (u *Unit) RunningHooks() []*Hook {
	if u.Release == nil || u.Release.Action == result.None && u.Final() {
		return nil
	}
	return slices.Concat(HooksOn(u.Hooks, u.Release.Operation.Before()), HooksOn(u.Hooks, u.Release.Operation.After()))
}

// concludeRelease says only what is known of a release that could not be rendered or read in full.
func (p *Plan) concludeRelease(u *Unit) {
	r := u.Release
	if r == nil {
		return
	}
	if !r.intact && r.History.Latest() != nil && (u.Recorded == nil || u.Recorded.Release == nil) {
		u.Notes = append(u.Notes, "takes over the Helm release "+r.Name)
	}
	if latest := r.History.Latest(); latest != nil && latest.Status != release.Deployed && len(r.History.Standing()) > 0 {
		u.Notes = append(u.Notes, "the last revision is "+string(latest.Status)+", so the release is deployed again")
	}
	changes := slices.ContainsFunc(u.Changes, func(c *Change) bool { return c.Action != result.None })
	if r.Action == result.Update && (len(u.WaitsOn) > 0 || u.blind) && !changes && r.From == r.Version {
		r.Action = result.None
	}
}
