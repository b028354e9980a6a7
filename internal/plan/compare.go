package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/censor"
	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/fields"
	"github.com/stowage-ci/stowage/internal/inventory"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/ready"
	"github.com/stowage-ci/stowage/internal/result"
)

// look reads the unit's live objects: the metadata of all, and the bodies of those that the record does not prove.
func (p *Plan) look(ctx context.Context, u *Unit) error {
	if p.Client == nil {
		return nil
	}
	refs := map[*Change]apply.Ref{}
	var all, unproven []apply.Ref
	for _, c := range u.Changes {
		if ref, served := p.refOf(c.ID, c.Body.GVK().Version); served && !c.vague() {
			refs[c], all = ref, append(all, ref)
		}
	}
	var reads sync.WaitGroup
	var errs [3]error
	reads.Go(func() { errs[0] = u.live.Look(ctx, all) })
	reads.Go(func() { errs[1] = p.lookAtNamespaces(ctx, u.live, u.Namespaces()) })
	if slices.ContainsFunc(u.Changes, func(c *Change) bool { return c.ID.Custom() }) {
		reads.Go(func() { errs[2] = p.surroundings.readCRDs(ctx, p.Client) })
	}
	for _, c := range u.Changes {
		c.Digest = p.requestDigest(c)
	}
	if reads.Wait(); errors.Join(errs[:]...) != nil {
		return errors.Join(errs[:]...)
	}
	for c, ref := range refs {
		if c.Seen = u.live.Get(c.ID); p.proven(c) {
			c.Check = result.Unchanged
		} else {
			unproven = append(unproven, ref)
		}
	}
	if err := u.live.Fill(ctx, unproven); err != nil {
		return err
	}
	var masked []censor.Masked
	for c := range refs {
		if c.Seen = u.live.Get(c.ID); c.Check == "" && c.Seen.Exists() {
			c.Live = c.Seen.Body
			masked = append(masked, censor.Masked{Body: c.Live, Masks: c.OldMasks()})
		}
	}
	p.Censor.Objects(masked)
	return nil
}

// OldMasks returns the masks of what the stack last applied.
func (c *Change) OldMasks() []object.Mask {
	if c.Recorded == nil {
		return nil
	}
	return c.Recorded.Masks
}

// mostAtOnce bounds the objects of a unit that are being compared at a time. The connection has a bound of its own.
const mostAtOnce = 64

func (p *Plan) compare(ctx context.Context, changes []*Change) error {
	problems := make([]error, len(changes))
	slots := make(chan struct{}, mostAtOnce)
	var all sync.WaitGroup
	for i, c := range changes {
		if c.Check == result.Unchanged {
			continue
		}
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			problems[i] = diag.Within(c.Place(), p.compareOne(ctx, c))
		})
	}
	all.Wait()
	return cmp.Or(ctx.Err(), errors.Join(problems...))
}

func (p *Plan) compareOne(ctx context.Context, c *Change) error {
	switch {
	case c.Seen != nil && c.Seen.Denied != nil && p.Purpose != Preview:
		return apply.Explain(c.Seen.Denied)
	case c.Seen != nil && c.Seen.Denied != nil:
		c.Unchecked = "the role may not read " + c.Resource.Plural
		if c.MayChange = c.Recorded != nil || p.Stored.Unreadable; c.MayChange {
			c.Reason = "the role may not read it"
			return p.checkLocally(c)
		}
	case c.Live != nil:
		return p.compareLive(ctx, c)
	}
	c.Action, c.Write, c.After = result.Create, true, c.Body
	switch {
	case c.Seen != nil && c.Seen.Denied != nil:
		c.Reason = "the role may not read it, so it may exist already"
	case c.Seen != nil:
		c.Reason, c.Unchecked = "it is created again once its deletion has finished", "an object is being deleted"
	case len(c.Want.DependsOn) > 0:
		c.Reason = "whether it exists depends on " + strings.Join(c.Want.DependsOn, " and ")
	case c.Recorded != nil && c.Recorded.UID != "" && c.Recorded.Role != inventory.Hook:
		c.Reason, c.Drifted = "it was deleted outside the stack", true
	}
	if c.Unchecked = cmp.Or(c.Unchecked, p.whyNoDryRun(c)); c.Unchecked != "" || p.Purpose == Apply {
		return p.checkLocally(c)
	}
	_, err := p.dryRun(ctx, c)
	return err
}

func (p *Plan) compareLive(ctx context.Context, c *Change) error {
	// Every install of a chart brings its crds folder, so they share a CRD for as long as they agree on it.
	refusal := p.checkOwner(c)
	if refusal != nil && c.Role != inventory.ChartCRD {
		return refusal
	}
	c.Drifted = c.Recorded != nil && !p.untouched(c.Recorded, c.Seen)
	if err := p.leaveReplicas(ctx, c); err != nil {
		return err
	}
	unsure := c.assumeLiveValues()
	var after object.Object
	var err error
	if c.Unchecked = p.whyNoDryRun(c); c.Unchecked == "" {
		after, err = p.dryRun(ctx, c)
	} else {
		err = p.checkLocally(c)
	}
	if err != nil && refusal != nil {
		return refusal
	} else if immutable := apply.ImmutableFields(err); immutable != nil {
		return p.planReplacement(ctx, c, err, strings.Join(immutable, ", ")+" cannot be changed in place")
	} else if err != nil {
		return err
	}
	if after == nil {
		after = c.Local()
	}
	changed := false
	for _, difference := range object.Differences(apply.Content(c.Live), apply.Content(after)) {
		_, unknown := difference.After.(object.Placeholder)
		changed = changed || !unknown && !onlyPlaceholders(difference)
	}
	if refusal != nil && object.Equal(c.Live["spec"], after["spec"]) {
		c.Reason = "it is left to its owner, which has the same definition"
		return nil
	} else if refusal != nil {
		return refusal
	}
	if c.ID.Is(object.Job) && (changed && c.Check != result.DryRun && !c.sameTemplate(after) || ready.Judge(c.Live, ready.Rule{}).State == ready.Failed) {
		return p.planReplacement(ctx, c, nil, "a Job runs again when it changes, or has failed")
	}
	if changed || c.Reason != "" {
		c.Action = result.Update
	}
	c.MayChange = unsure && c.Action == result.None
	c.Write = c.Action != result.None || c.Restamps(after) || !c.recordedAsItIs()
	c.After = c.withUnknowns(after)
	return nil
}

// recordedAsItIs is false too for an object that was restored from a backup, whose new UID must be recorded for it to be pruned.
func (c *Change) recordedAsItIs() bool {
	e := c.Recorded
	return e != nil && e.Request == c.Digest && e.UID == c.Live.UID() && !e.Kept
}

func onlyPlaceholders(d object.Difference) bool {
	only, some := d.Before == nil, false
	object.Leaves(d.After, func(leaf any) {
		_, unknown := leaf.(object.Placeholder)
		only, some = only && unknown, true
	})
	return only && some
}

func (c *Change) sameTemplate(after object.Object) bool {
	return object.Equal(c.Live.Get("spec", "template"), after.Get("spec", "template"))
}

// assumeLiveValues gives the unknown fields their live values, so that the server can judge the rest. It reports whether
// there were any. Generated fields count too where it is not known whether the chart will be rendered again.
func (c *Change) assumeLiveValues() (unsure bool) {
	for _, mask := range c.Want.Masks {
		if len(mask.Awaits) > 0 || mask.Generated && (len(c.Unit.WaitsOn) > 0 || c.Unit.blind) {
			if live, exists := c.Live.At(mask.Path); exists && len(mask.Path) > 0 {
				c.Body = c.Body.With(mask.Path, live)
			}
			unsure = true
		}
	}
	return unsure || len(c.Want.DependsOn) > 0
}

func (c *Change) withUnknowns(after object.Object) object.Object {
	for _, mask := range c.Want.Unknown() {
		if placeholder, ok := c.Want.Body.At(mask.Path); ok {
			after = after.With(mask.Path, placeholder)
		}
	}
	return after
}

func (c *Change) holdsPlaceholder() (holds bool) {
	for _, mask := range c.Want.Unknown() {
		v, _ := c.Body.At(mask.Path)
		_, unknown := v.(object.Placeholder)
		holds = holds || unknown
	}
	return holds
}

func (p *Plan) whyNoDryRun(c *Change) string {
	gvk := c.Body.GVK()
	switch {
	case p.Client == nil:
		return "there is no cluster yet"
	case c.holdsPlaceholder() || len(c.Want.DependsOn) > 0:
		return "values are not known yet"
	case !p.Kinds().Served(gvk):
		return "a CRD is not installed yet"
	case c.ID.Namespace != "" && c.Live == nil && p.absent(c.Unit.live, c.ID.Namespace):
		return "a namespace does not exist yet"
	}
	if c.ID.Custom() && p.Kinds().Brought(gvk.GroupKind()) && c.Unit.live == p.live {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		if crd := p.wanted[object.ID{Group: object.CRD.Group, Kind: object.CRD.Kind, Name: c.Resource.Plural + "." + gvk.Group}]; crd != nil && crd.Action != result.None {
			return "a CRD changes in this run"
		}
	}
	return ""
}

// dryRun returns no object and no error where the server gave no verdict, and the object passed the local check.
func (p *Plan) dryRun(ctx context.Context, c *Change) (object.Object, error) {
	after, err := c.DryRun(ctx, p.Client)
	if c.Unchecked = apply.CannotDryRun(err); c.Unchecked != "" {
		if apply.Denied(err) && p.Purpose == Apply {
			return nil, apply.Explain(err)
		}
		return nil, p.checkLocally(c)
	}
	if c.Check = result.DryRun; apply.Undecodable(err) {
		// The server names no field then, as with bad base64, and the local check does.
		if _, invalid := p.Kinds().Validate(c.Body, nil); invalid != nil {
			return nil, invalid
		}
	}
	if err != nil {
		return nil, apply.Explain(err)
	}
	return after, nil
}

func (p *Plan) checkLocally(c *Change) error {
	var unknown []object.Path
	for _, mask := range c.Want.Unknown() {
		unknown = append(unknown, mask.Path)
	}
	checked, err := p.Kinds().Validate(c.Want.Body, unknown)
	if c.Check = result.Rendered; checked {
		c.Check = result.Schema
	}
	return err
}

// planReplacement lets an object be deleted and created again, if that is allowed and the new one is valid.
func (p *Plan) planReplacement(ctx context.Context, c *Change, refusal error, reason string) error {
	if !c.ID.Is(object.Job) && !c.Unit.Spec.Replace.Match(c.ID) {
		return refusal
	}
	if verdict := p.Gate().Judge(p.Renewal(c), c.Seen); verdict.Fate != apply.Delete {
		problem := diag.New(diag.Place{}, "%s, and the object cannot be replaced: %s", reason, verdict.Reason)
		if verdict.Consent {
			return problem.WithHint("keep the old value, or accept losing what it holds with allowDelete: [%s]", AllowDelete(c.Shown()))
		}
		return problem.WithHint("keep the old value, or delete the object yourself")
	}
	if c.Check == result.DryRun {
		if err := c.CheckNew(ctx, p.Client); err != nil && apply.CannotDryRun(err) == "" {
			return apply.Explain(err)
		}
	}
	c.keepReplicasOnRenewal()
	c.Action, c.Write, c.Reason, c.After = result.Replace, true, reason, c.withUnknowns(c.Local())
	return nil
}

// Renewal is the claim to delete an object in order to replace it. checkOwner has settled that it is the stack's to take.
func (p *Plan) Renewal(c *Change) apply.Claim {
	return apply.Claim{Ref: c.Ref, UID: string(c.Seen.Meta.UID), Release: apply.ReleaseOf(c.Seen.Meta), Renewal: true}
}

// checkOwner refuses an object that is someone else's, and notes one that is adopted or that moves between units.
func (p *Plan) checkOwner(c *Change) error {
	meta := c.Seen.Meta
	ours := func(id apply.ReleaseID) bool { return id == c.Stamp.Release || p.recordsRelease(id) }
	foreign := p.Owner.Foreign(meta, c.Body, ours)
	recorded := c.Recorded != nil && c.Recorded.UID == string(meta.UID)
	if p.Owner.Holds(meta) && (recorded || c.Recorded != nil && c.Recorded.UID == "") {
		// Some controllers put their reference on objects that users go on applying, as Cluster API's do.
		foreign = ""
	}
	switch {
	case p.Home == "":
		// With the stack's namespace unknown, so is whether the object's owner is this stack.
	case foreign != "" && !c.Unit.Spec.Adopt && c.Role == inventory.ChartCRD:
		return diag.New(diag.Place{}, "the object belongs to %s, which defines it otherwise", foreign).
			WithHint("set skipCRDs on the unit to leave it so, or adopt: true to take it over")
	case foreign != "" && !c.Unit.Spec.Adopt:
		return diag.New(diag.Place{}, "the object belongs to %s", foreign).WithHint("rename it, or set adopt: true on the unit to take it over")
	case foreign != "":
		c.Reason = "adopted from " + foreign
	case c.Recorded != nil && c.Recorded.Unit != c.Unit.Name && c.Recorded.Role != inventory.Implied:
		c.Reason = "moved from the unit " + c.Recorded.Unit
	case recorded || p.Owner.Holds(meta) || ours(apply.ReleaseOf(meta)) && apply.ReleaseOf(meta).Name != "":
	case c.Role == inventory.ChartCRD && c.Unit.Release.History.Latest() != nil:
		// Helm marks nothing that it installs from a crds folder.
	default:
		c.Reason = "adopted; it was last written by " + cmp.Or(fields.LastEditor(c.Live, ""), "an unknown manager")
	}
	return nil
}

func (p *Plan) recordsRelease(id apply.ReleaseID) bool {
	for _, u := range p.recorded {
		if slices.ContainsFunc(releasesOf(u), func(r inventory.Release) bool { return releaseID(r) == id }) {
			return true
		}
	}
	return false
}

func releasesOf(u *inventory.Unit) []inventory.Release {
	if u.Release == nil {
		return u.Former
	}
	return append(slices.Clip(u.Former), *u.Release)
}
