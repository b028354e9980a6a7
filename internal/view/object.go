package view

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/censor"
	"github.com/stowage-ci/stowage/internal/fields"
	"github.com/stowage-ci/stowage/internal/inventory"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/result"
)

func (v viewer) change(c *plan.Change) Both[result.Object] {
	version := c.Resource.Version
	if c.Want != nil {
		version = c.Want.Body.GVK().Version
	}
	id := v.plan.Censor.ID(c.Shown())
	o := identify(id, version)
	o.Action, o.MayChange, o.Status = c.Action, c.MayChange, cmp.Or(c.Status, v.Unreached)
	if c.Action == result.None && c.Status == "" && c.Unit.Status == result.Done {
		o.Status = result.Done
	}
	reason := strings.Trim(c.Reason+"; "+c.Remark, "; ")
	if c.Action == result.None && !c.MayChange || c.Want == nil {
		return v.finish(o, id, c.Masks(), reason, nil)
	}
	if slices.ContainsFunc(c.Masks(), func(m object.Mask) bool { return m.Hides() && len(m.Path) == 0 }) {
		reason = strings.TrimPrefix(reason+"; it is hidden whole, as any part of it may derive from a secret", "; ")
	}
	if v.Sealer != nil && c.Role != inventory.Implied {
		o.Seal = v.Sealer.Change(c)
	}
	o.DriftOnly = c.Drifted && c.Digest != "" && c.Recorded.Request == c.Digest
	change := &censor.Change{
		Before: apply.Content(c.Live), After: apply.Content(c.After), Wanted: c.Want.Body,
		Masks: c.Masks(), OldMasks: c.OldMasks(), Drifted: c.Drifted,
	}
	if c.Live != nil && c.After != nil {
		differences := object.Differences(change.Before, change.After)
		o.Churn = c.Action == result.Update && c.Reason == "" && len(differences) > 0 && !slices.ContainsFunc(differences, matters)
		if c.Recorded == nil && apply.Stamped(c.Seen.Meta) {
			// The record that says which old values were secret is another stack's, or cannot be read.
			for _, d := range differences {
				change.OldMasks = append(change.OldMasks, object.Mask{Path: d.Path, Secret: true})
			}
		}
		o.Drift = v.drift(c, differences, o.DriftOnly)
	} else if c.ID.Is(object.CRD) {
		change = nil
	}
	return v.finish(o, id, c.Masks(), reason, change)
}

func (v viewer) removal(r *plan.Removal) Both[result.Object] {
	id := v.plan.Censor.ID(plan.Shown(r.Entry))
	o := identify(id, r.Entry.Version)
	o.Action, o.MayChange, o.Status = r.Action(), r.Unsure, cmp.Or(r.Status, v.Unreached)
	o.Takes = r.Takes
	reason := r.Reason
	var change *censor.Change
	switch {
	case r.Unsure:
		reason = "it is not rendered now, and is removed unless the unknown values bring it back"
	case r.Consent:
		o.AllowDelete = plan.AllowDelete(id)
	case r.Fate == apply.Delete && r.Entry.Request != "" && r.Seen.Body != nil && !id.Is(object.CRD):
		// Only of an object that the stack applied is it known what to hide.
		change = &censor.Change{Before: apply.Content(r.Seen.Body), OldMasks: r.Entry.Masks, Drifted: true}
	}
	return v.finish(o, id, r.Entry.Masks, reason, change)
}

// finish fills in what differs between the audiences.
func (v viewer) finish(o result.Object, id object.ID, masks []object.Mask, reason string, change *censor.Change) (both Both[result.Object]) {
	c := v.plan.Censor
	for _, audience := range audiences {
		o.Title = c.Title(id, masks, audience)
		if reason != "" {
			o.Reason = c.Message(reason, audience)
		}
		if change != nil && (audience == censor.Log || c.HidesFromComments(*change, o.Diff)) {
			before, after := c.Hide(*change, audience)
			o.Diff, o.Images = diff(before.YAML(), after.YAML()), images(before, after)
		}
		both[audience] = o
	}
	return both
}

var churn = regexp.MustCompile(`metadata\.(labels(\["(helm\.sh/chart|app\.kubernetes\.io/version)"\]|\.chart)|annotations(\["|\.)[^"]*checksum[^"]*("\])?)$`)

func matters(d object.Difference) bool { return !churn.MatchString(d.Path.String()) }

func images(before, after object.Object) (moves []result.Image) {
	for _, list := range []string{"initContainers", "containers"} {
		for _, container := range after.PodTemplate().Maps("spec", list) {
			name := container.Text("name")
			path := object.Keys("spec", list).Then(object.Step{Item: true, Name: name}).Then(object.Step{Key: "image"})
			if old, had := before.PodTemplate().At(path); had && name != "" && old != container["image"] {
				moves = append(moves, result.Image{Container: name, From: fmt.Sprint(old), To: fmt.Sprint(container["image"])})
			}
		}
	}
	return moves
}

// drift lists the changing fields that someone else has set. An earlier deployer's fields are not drift, unless the
// stack's own version of the object is the same as before.
func (v viewer) drift(c *plan.Change, differences []object.Difference, driftOnly bool) (drift []result.Drift) {
	manager := c.Stamp.Manager()
	for _, d := range differences {
		if _, unknown := d.After.(object.Placeholder); unknown || c.Action == result.Replace {
			continue
		}
		owner := fields.Owner(c.Live, d.Path, manager)
		if !driftOnly && (owner == "" || fields.Deployed(c.Live, d.Path)) {
			continue
		}
		if owner == "" {
			owner = cmp.Or(fields.LastEditor(c.Live, manager), "someone")
		}
		// Below a mask, even a key may be secret.
		for _, mask := range slices.Concat(c.Masks(), c.OldMasks()) {
			if d.Path.Within(mask.Path) {
				d.Path = mask.Path
			}
		}
		entry := result.Drift{Field: v.plan.Censor.Field(d.Path.String(), censor.Comment), Manager: owner}
		if !slices.Contains(drift, entry) {
			drift = append(drift, entry)
		}
	}
	return drift
}

// Diff returns a change's diff as a comment shows it.
func Diff(p *plan.Plan, c *plan.Change) string { return viewer{plan: p}.change(c)[censor.Comment].Diff }
