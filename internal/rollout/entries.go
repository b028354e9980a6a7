package rollout

import (
	"slices"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/inventory"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/result"
)

func entryFor(c *plan.Change) inventory.Entry {
	e := inventory.Entry{ID: c.ID, Version: c.Body.GVK().Version, Unit: c.Unit.Name, Role: c.Role, Masks: c.Masks()}
	if shown := c.Shown(); shown != c.ID {
		e.Shown = &shown
	}
	return e
}

// intention is an object's entry before its unit is applied. It must be true whether or not the write then happens.
func intention(p *plan.Plan, c *plan.Change) inventory.Entry {
	if !c.Write && c.Seen == nil {
		// The object is a Job that has expired.
		return *c.Recorded
	}
	var old inventory.Entry
	if c.Recorded != nil {
		old = *c.Recorded
	}
	e := entryFor(c)
	e.Masks = object.AddMasks(old.Masks, c.Masks()...)
	e.Alongside = old.Alongside
	if !c.Write {
		e.UID, e.Request, e.State = string(c.Seen.Meta.UID), c.Digest, p.Proof(c, c.Seen.Meta)
		e.ReadyAt, e.Expires = old.ReadyAt, old.Expires
		return e
	}
	claimants := slices.Concat(old.Alongside, apply.Claimants(apply.LiveOf(c.Body).Meta))
	slices.Sort(claimants)
	e.Alongside = slices.Compact(claimants)
	if c.Action != result.Replace && old.UID == c.Live.UID() {
		e.UID = old.UID
	}
	return e
}

func hookEntry(unit string, hook *plan.Hook) inventory.Entry {
	e := inventory.Entry{ID: hook.ID, Version: hook.Body.GVK().Version, Unit: unit, Role: inventory.Hook, Masks: hook.Want.Masks}
	if hook.Want.Shown != hook.ID {
		e.Shown = &hook.Want.Shown
	}
	return e
}

// outlives reports whether a field has kept its old value without the stack giving it, as where another manager holds it too.
func outlives(c *plan.Change, written object.Object, path object.Path) bool {
	old, _ := c.Live.At(path)
	now, exists := written.At(path)
	_, wanted := c.Want.Body.At(path)
	return exists && object.Equal(old, now) && (!wanted || len(c.Carry) > 0)
}

// expires reports whether the cluster will remove a Job by itself, now that it is complete.
func expires(job object.Object) bool {
	_, hasTTL := job.At(object.Keys("spec", "ttlSecondsAfterFinished"))
	return hasTTL && job.Get("status", "completionTime") != nil
}
