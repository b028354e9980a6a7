package plan

import (
	"context"
	"maps"
	"slices"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/censor"
	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/inventory"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/release"
	"github.com/stowage-ci/stowage/internal/render"
	"github.com/stowage-ci/stowage/internal/result"
	"github.com/stowage-ci/stowage/internal/taint"
)

// Removal is the plan for a recorded object that the stack no longer wants.
type Removal struct {
	apply.Claim
	apply.Verdict
	Outcome
	Entry *inventory.Entry
	Seen  *apply.Live
	// Unsure says that the object may still be wanted once the unknown values are known. Nothing is done to it.
	Unsure bool
	// WithNamespace says that the object is not deleted itself, but goes when its namespace does.
	WithNamespace bool
}

// Writes reports whether the removal changes the cluster or the record.
func (r *Removal) Writes() bool { return !r.Unsure && (r.Fate != apply.Keep || !r.Entry.Kept) }

// Uninstall is the plan for a release that the stack no longer has.
type Uninstall struct {
	inventory.Release
	Outcome
	Unit    string
	History *release.History
	Hooks   []*Hook
}

// RunningHooks returns the hooks that are still to run before the release's objects are deleted, and after.
func (u *Uninstall) RunningHooks() (before, after []*Hook) {
	if len(u.Hooks) > 0 && u.History.Latest().Status != release.Uninstalling {
		before = HooksOn(u.Hooks, release.Delete.Before())
	}
	return before, HooksOn(u.Hooks, release.Delete.After())
}

// Gate returns the gate that every deletion passes.
func (p *Plan) Gate() apply.Gate {
	return apply.Gate{Owner: p.Owner, AllowDelete: p.Stack.AllowDelete, Needed: func(id object.ID) string {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		return p.needed[id]
	}}
}

// AllowDelete returns the selector that picks an object.
func AllowDelete(id object.ID) string { return id.Kind + "/" + id.Name }

// PlanRemovals decides, over the whole stack, what is no longer wanted. An apply calls it again once every unit is final.
func (p *Plan) PlanRemovals(ctx context.Context) error {
	if p.Client == nil {
		return nil
	}
	p.Removals, p.Uninstalls = nil, nil
	if i := slices.IndexFunc(p.Units, func(u *Unit) bool { return u.Err != nil || !u.Selected && u.Deferred != "" }); i >= 0 {
		p.holdRemovalsFor(p.Units[i])
		return nil
	}
	candidates := maps.Clone(p.entries)
	if err := p.planUninstalls(ctx, candidates); err != nil {
		return err
	}
	if home := p.live.Get(object.NamespaceID(p.Home)); p.Purpose == Destroy && p.Selected == nil && home != nil && p.Owner.Holds(home.Meta) {
		// It is made before there is anywhere to record it, and outlasts the record.
		if id := object.NamespaceID(p.Home); candidates[id] == nil {
			candidates[id] = &inventory.Entry{ID: id, Version: "v1", Role: inventory.Implied, Kept: !p.Stored.Exists}
		}
	}
	hooks := map[object.ID]bool{}
	for _, u := range p.Units {
		for _, hook := range u.Hooks {
			hooks[hook.ID] = true
		}
		if u.Release != nil {
			addStrays(candidates, u.Release.strays)
		}
	}
	var refs []apply.Ref
	for _, id := range slices.SortedFunc(maps.Keys(candidates), object.ID.Compare) {
		e := candidates[id]
		unsure, stays := p.doubts(e)
		if stays || p.wanted[id] != nil || hooks[id] {
			continue
		}
		ref, served := p.refOf(id, e.Version)
		if u := p.Unit(e.Unit); e.Role == inventory.ChartCRD && u != nil && u.Spec.SkipCRDs {
			// That says who manages the CRD, and not that it is unwanted.
			left := apply.Verdict{Fate: apply.Forget, Reason: "skipCRDs is set, so it is left as it is and no longer tracked"}
			p.Removals = append(p.Removals, &Removal{Claim: apply.Claim{Ref: ref}, Verdict: left, Entry: e})
			continue
		}
		if !served && p.catalog.Unavailable(id.Group) {
			p.Warn(diag.New(diag.Place{Unit: e.Unit, Object: Shown(e).String()}, "the API group %s does not answer, so the object stays recorded", id.Group).
				WithHint("mend or delete its APIService, and run again"))
			continue
		}
		r := &Removal{Claim: apply.Claim{Ref: ref, UID: e.UID, Alongside: e.Alongside}, Entry: e, Unsure: unsure}
		if p.Removals = append(p.Removals, r); served {
			refs = append(refs, ref)
		} else {
			r.Reason = "its kind is no longer served, so it is dropped from the record"
		}
	}
	if err := p.live.Look(ctx, refs); err != nil {
		return err
	}
	return p.judgeRemovals(ctx, refs)
}

// holdRemovalsFor is for a unit outside the run that cannot say what it wants, and so may have taken over anything.
func (p *Plan) holdRemovalsFor(u *Unit) {
	for id, e := range p.entries {
		if e.Ordinary() && p.selects(e.Unit) && p.wanted[id] == nil {
			p.Warn(diag.New(diag.Place{}, "nothing is pruned, as the unit %s cannot be rendered and may want what the others have dropped", u.Name).
				WithHint("mend that unit, or give the run its values"))
			return
		}
	}
}

// addStrays adds what Helm may have made. A recorded UID does not count then, as Helm may have made the object again.
func addStrays(candidates map[object.ID]*inventory.Entry, strays []*inventory.Entry) {
	for _, stray := range strays {
		if recorded := candidates[stray.ID]; recorded != nil {
			again := *recorded
			again.UID, stray = "", &again
		}
		candidates[stray.ID] = stray
	}
}

// mayBeRenamed reports whether a new unit that cannot be rendered yet may be a removed one under another name.
func (p *Plan) mayBeRenamed() bool {
	return slices.ContainsFunc(p.Units, func(u *Unit) bool { return u.Deferred != "" && u.Recorded == nil })
}

// doubts says whether it is not known yet that an entry is unwanted, or whether it stays for another reason.
func (p *Plan) doubts(e *inventory.Entry) (unsure, stays bool) {
	u := p.Unit(e.Unit)
	switch {
	case !p.selects(e.Unit) || p.Selected != nil && p.wanted[e.ID] == nil && p.mayBeWantedOutside(e.ID):
		return false, true
	case e.Role == inventory.Implied:
		return false, slices.ContainsFunc(p.Units, func(u *Unit) bool { return !u.Final() || !u.Selected }) || p.Selected != nil
	case u == nil:
		return p.mayBeRenamed(), false
	case e.Role == inventory.Hook && u.Release != nil, u.Deferred != "":
		return false, true
	}
	return len(u.WaitsOn) > 0 && (u.Release != nil || slices.ContainsFunc(u.Changes, (*Change).vague)) || u.blind, false
}

// mayBeWantedOutside reports whether a unit outside the run has an object whose unknown name could be this one.
func (p *Plan) mayBeWantedOutside(id object.ID) bool {
	return slices.ContainsFunc(p.Units, func(u *Unit) bool {
		return !u.Selected && len(u.WaitsOn) > 0 && slices.ContainsFunc(u.Changes, func(c *Change) bool { return c.vague() && Fits(c.ID, id) })
	})
}

func (p *Plan) planUninstalls(ctx context.Context, candidates map[object.ID]*inventory.Entry) error {
	for _, name := range slices.Sorted(maps.Keys(p.recorded)) {
		if u := p.Unit(name); !p.selects(name) || u == nil && p.mayBeRenamed() || u != nil && (u.Deferred != "" || u.Release != nil && u.Release.Namespace == "") {
			continue
		}
		for _, recorded := range releasesOf(p.recorded[name]) {
			id := releaseID(recorded)
			// A run that was cut off while a release moved leaves it recorded under both units.
			if p.wantsRelease(id) || slices.ContainsFunc(p.Uninstalls, func(u *Uninstall) bool { return releaseID(u.Release) == id }) {
				continue
			}
			uninstall, err := p.planUninstall(ctx, name, recorded, candidates)
			if err != nil {
				return diag.Within(diag.Place{Unit: name}, err)
			}
			p.Uninstalls = append(p.Uninstalls, uninstall)
		}
	}
	return nil
}

func (p *Plan) planUninstall(ctx context.Context, unit string, recorded inventory.Release, candidates map[object.ID]*inventory.Entry) (*Uninstall, error) {
	history, err := p.history(ctx, releaseID(recorded))
	uninstall := &Uninstall{Release: recorded, Unit: unit, History: history}
	if err == nil && history.Denied && p.Purpose != Preview {
		return nil, diag.New(diag.Place{}, "the role may not list Secrets in %s, so the Helm release %s cannot be uninstalled", recorded.Namespace, recorded.Name).
			WithHint("grant the role that right, or deploy with another")
	}
	if err != nil || len(history.Standing()) == 0 {
		return uninstall, err
	}
	_, strays, err := p.readStanding(ctx, history, unit, "")
	if err != nil {
		return nil, err
	}
	for _, stray := range strays {
		if live := p.live.Get(stray.ID); live.Exists() && apply.ReleaseOf(live.Meta) == releaseID(recorded) && p.Owner.Lost(live.Meta) {
			// Another stack has adopted the release, so it is only forgotten.
			uninstall.History = &release.History{}
			return uninstall, nil
		}
	}
	if history.Latest().UID != recorded.UID {
		addStrays(candidates, strays)
	}
	// Hooks that clean up after a release would harm the objects that live on in another unit.
	if slices.ContainsFunc(strays, func(e *inventory.Entry) bool { return p.wanted[e.ID] != nil }) {
		return uninstall, nil
	}
	uninstall.Hooks, err = p.StoredHooks(ctx, history, history.Latest())
	return uninstall, err
}

// StoredHooks returns the hooks of a stored revision, of the kinds that are still served.
func (p *Plan) StoredHooks(ctx context.Context, history *release.History, revision *release.Revision) (hooks []*Hook, err error) {
	record, err := history.Load(ctx, revision)
	if err != nil {
		return nil, err
	}
	objects, err := record.Objects(render.Env{Kinds: p.Kinds()})
	for _, o := range objects {
		if o.Hook == nil || !p.Kinds().Served(o.Body.GVK()) {
			continue
		}
		body, err := p.Kinds().Normalize(o.Body)
		if err != nil {
			return nil, diag.Within(o.Place, err)
		}
		want := &taint.Object{Rendered: o, Body: body, ID: body.ID(), Shown: body.ID()}
		if e := p.entries[want.ID]; e != nil {
			want.Masks, want.Shown = e.Masks, Shown(e)
		}
		p.Censor.Objects([]censor.Masked{{Body: body, Masks: want.Masks}})
		hooks = append(hooks, &Hook{Hook: release.HookOf(o), Step: p.stepFor(nil, want), Want: want, Ran: map[string]result.Status{}})
	}
	return hooks, err
}

// ClaimOver completes a claim with the release that the live object names, if that is one of the stack's.
func (p *Plan) ClaimOver(claim apply.Claim, live *apply.Live) apply.Claim {
	if live == nil {
		return claim
	}
	id := apply.ReleaseOf(live.Meta)
	if p.recordsRelease(id) || p.wantsRelease(id) {
		claim.Release = id
	}
	return claim
}

func (p *Plan) wantsRelease(id apply.ReleaseID) bool {
	return slices.ContainsFunc(p.Units, func(u *Unit) bool { return u.Release != nil && releaseID(u.Release.Release) == id })
}

// Relocate finds the removals' kinds again after the run's own CRDs have changed which versions are served. It returns
// those that are still served, and those whose kind has gone.
func (p *Plan) Relocate(ctx context.Context, removals []*Removal) (served, gone []*Removal, err error) {
	catalog, err := p.Client.Discover(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, r := range removals {
		if resource, ok := catalog.Preferred(r.ID.GroupKind()); ok {
			r.Resource = resource
		} else if !catalog.Unavailable(r.ID.Group) {
			gone = append(gone, r)
			continue
		}
		served = append(served, r)
	}
	return served, gone, nil
}

func (p *Plan) judgeRemovals(ctx context.Context, refs []apply.Ref) error {
	if len(p.Removals) == 0 {
		return nil
	}
	if p.Purpose == Preview {
		// The diff shows what goes, but a CRD's body would say nothing.
		if err := p.live.Fill(ctx, slices.DeleteFunc(refs, func(r apply.Ref) bool { return r.ID.Is(object.CRD) })); err != nil {
			return err
		}
	}
	// Two API groups may serve one object under two identities.
	wantedUIDs := map[string]bool{}
	for _, c := range p.wanted {
		if c.Seen != nil {
			wantedUIDs[string(c.Seen.Meta.UID)] = true
		}
	}
	for _, r := range p.Removals {
		// One that has its reason already is not for the gate.
		if r.Reason == "" {
			r.Seen = p.live.Get(r.ID)
		}
	}
	if err := p.findNeeded(ctx); err != nil {
		return err
	}
	going := map[string]bool{}
	for _, r := range p.Removals {
		if r.Seen != nil && (r.Seen.Denied != nil || !wantedUIDs[string(r.Seen.Meta.UID)]) {
			r.Verdict = p.Gate().Judge(p.ClaimOver(r.Claim, r.Seen), r.Seen)
		}
		going[r.ID.Name] = going[r.ID.Name] || r.ID.Is(object.Namespace) && r.Fate == apply.Delete && !r.Unsure
	}
	for _, r := range p.Removals {
		if r.Consent && going[r.ID.Namespace] {
			r.Verdict, r.WithNamespace = apply.Verdict{Fate: apply.Delete, Reason: "it goes with its namespace"}, true
		}
	}
	return p.describeLosses(ctx)
}

// Action is what the report says of the removal.
func (r *Removal) Action() result.Action {
	switch {
	case r.Unsure || r.Fate == apply.Forget:
		return result.None
	case r.Fate == apply.Keep:
		return result.Keep
	}
	return result.Delete
}
