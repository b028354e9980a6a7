package rollout

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/inventory"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/result"
)

// ledger is the stack's record as the run changes it. An object enters it before it is written, and leaves it only once
// it is known to be gone.
type ledger struct {
	plan *plan.Plan
	run  inventory.Run

	mutex   sync.Mutex
	entries map[object.ID]inventory.Entry
	units   map[string]inventory.Unit
	// written holds objects whose state is worked out when the record is saved, after the run's own CRDs and webhooks.
	written map[object.ID]writtenObject
	// applied holds the units that have succeeded, and wanted their objects.
	applied map[string]bool
	wanted  map[object.ID]bool
	// gone says that the record has been deleted with its namespace.
	gone bool
}

type writtenObject struct {
	change *plan.Change
	meta   metav1.ObjectMeta
}

func newLedger(p *plan.Plan, run inventory.Run) *ledger {
	l := &ledger{
		plan: p, run: run, entries: map[object.ID]inventory.Entry{}, units: map[string]inventory.Unit{},
		written: map[object.ID]writtenObject{}, applied: map[string]bool{}, wanted: map[object.ID]bool{},
	}
	if run.Repository == "" {
		// A run from a terminal leaves the stack its repository's, and leaves older workflow runs older.
		l.run = p.Stored.Record.Run
	}
	for _, e := range p.Stored.Record.Objects {
		l.entries[e.ID] = e
	}
	for _, u := range p.Stored.Record.Units {
		l.units[u.Name] = u
	}
	return l
}

func (l *ledger) change(do func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	do()
}

func entryFor(c *plan.Change) inventory.Entry {
	e := inventory.Entry{ID: c.ID, Version: c.Body.GVK().Version, Unit: c.Unit.Name, Role: c.Role, Masks: c.Masks()}
	if shown := c.Shown(); shown != c.ID {
		e.Shown = &shown
	}
	return e
}

// intend notes all that a unit is about to write.
func (l *ledger) intend(u *plan.Unit) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, c := range slices.Concat(l.plan.NamespacesOf(u), u.Changes) {
		if _, written := l.written[c.ID]; c.Want != nil && !written {
			l.entries[c.ID] = l.intention(c)
		}
		if c.Recorded != nil && c.Recorded.Unit != u.Name && c.Role != inventory.Implied {
			l.unprove(c.Recorded.Unit)
		}
	}
	running := u.RunningHooks()
	for _, hook := range u.Hooks {
		if _, recorded := l.entries[hook.ID]; (recorded || slices.Contains(running, hook)) && !l.plan.Wants(hook.ID) {
			l.entries[hook.ID] = hookEntry(u.Name, hook)
		}
	}
	if u.Writes() {
		recorded := l.unitFor(u)
		recorded.Inputs, recorded.Setting = "", ""
		l.units[u.Name] = recorded
	}
}

func (l *ledger) intention(c *plan.Change) inventory.Entry {
	e := entryFor(c)
	e.Masks = object.AddMasks(c.OldMasks(), c.Masks()...)
	if c.Recorded != nil {
		e.Alongside = c.Recorded.Alongside
	}
	if c.Write {
		e.Alongside = slices.Concat(e.Alongside, apply.Claimants(apply.LiveOf(c.Body).Meta))
		e.Alongside = slices.Compact(slices.Sorted(slices.Values(e.Alongside)))
	}
	switch {
	case !c.Write && c.Seen == nil:
		return *c.Recorded
	case !c.Write:
		e.UID, e.Request, e.State = string(c.Seen.Meta.UID), c.Digest, l.plan.Proof(c, c.Seen.Meta)
		if c.Recorded != nil {
			e.ReadyAt, e.Expires = c.Recorded.ReadyAt, c.Recorded.Expires
		}
	case c.Live != nil && c.Action != result.Replace && c.Recorded != nil && c.Recorded.UID == c.Live.UID():
		e.UID = c.Recorded.UID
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

// unitFor is the unit's record with its new release, and with the one that it had among the former.
func (l *ledger) unitFor(u *plan.Unit) inventory.Unit {
	recorded := l.units[u.Name]
	recorded.Name, recorded.Needs = u.Name, u.Needs
	if recorded.Release != nil {
		recorded.Former = append(slices.Clip(recorded.Former), *recorded.Release)
	}
	if recorded.Release = nil; u.Release != nil {
		recorded.Release = new(u.Release.Release)
		recorded.Former = without(recorded.Former, u.Release.Release)
	}
	return recorded
}

func without(releases []inventory.Release, r inventory.Release) []inventory.Release {
	return slices.DeleteFunc(slices.Clone(releases), func(other inventory.Release) bool { return other.Name == r.Name && other.Namespace == r.Namespace })
}

// intendRemovals notes the objects to remove that only a Helm revision names, before that revision is superseded,
// and the hooks that uninstalling will create.
func (l *ledger) intendRemovals() {
	l.change(func() {
		for _, u := range l.plan.Uninstalls {
			before, after := u.RunningHooks()
			for _, hook := range slices.Concat(before, after) {
				if _, recorded := l.entries[hook.ID]; !recorded && !l.plan.Wants(hook.ID) {
					l.entries[hook.ID] = hookEntry(u.Unit, hook)
				}
			}
		}
		for _, r := range l.plan.Removals {
			if r.Fate != apply.Forget && r.Entry.UID == "" && r.Status == "" && !l.plan.Wants(r.ID) {
				l.entries[r.ID] = *r.Entry
			}
			if l.plan.Unit(r.Entry.Unit) == nil {
				l.unprove(r.Entry.Unit)
			}
		}
	})
}

// unprove is for a unit that loses objects while it is not applied. What is left of it must not pass for the whole.
func (l *ledger) unprove(unit string) {
	if recorded, ok := l.units[unit]; ok {
		recorded.Inputs = ""
		l.units[unit] = recorded
	}
}

func (l *ledger) wrote(c *plan.Change, written object.Object) {
	e, meta := entryFor(c), apply.LiveOf(written).Meta
	e.UID, e.Request, e.Alongside = written.UID(), c.Digest, apply.Claimants(meta)
	for _, mask := range c.OldMasks() {
		// A value that was hidden may outlive its field in the stack, where another manager holds it too.
		old, _ := c.Live.At(mask.Path)
		now, stays := written.At(mask.Path)
		if _, wanted := c.Want.Body.At(mask.Path); stays && object.Equal(old, now) && (!wanted || len(c.Carry) > 0) {
			e.Masks = object.AddMasks(e.Masks, mask)
		}
	}
	l.change(func() { l.entries[c.ID], l.written[c.ID] = e, writtenObject{c, meta} })
}

func (l *ledger) wroteHook(unit string, hook *plan.Hook) {
	l.change(func() { l.entries[hook.ID] = hookEntry(unit, hook) })
}

// ready notes that an object was seen ready. The state that it was in then counts only if no one has changed it since from.
func (l *ledger) ready(c *plan.Change, from, final object.Object) {
	same := from.UID() == final.UID() && object.Equal(apply.Content(from), apply.Content(final))
	l.change(func() {
		e, recorded := l.entries[c.ID]
		if !recorded {
			return
		}
		_, expires := final.At(object.Keys("spec", "ttlSecondsAfterFinished"))
		e.ReadyAt, e.Expires = final.ResourceVersion(), c.ID.Is(object.Job) && expires && final.Get("status", "completionTime") != nil
		l.entries[c.ID] = e
		if _, written := l.written[c.ID]; written && same {
			l.written[c.ID] = writtenObject{c, apply.LiveOf(final).Meta}
		}
	})
}

func (l *ledger) succeeded(u *plan.Unit) {
	l.change(func() {
		recorded := l.unitFor(u)
		recorded.Inputs, recorded.Setting = u.Inputs, u.Setting
		for _, c := range u.Changes {
			l.wanted[c.ID] = true
		}
		l.applied[u.Name] = true
		if u.Release != nil {
			// The release may have come from a unit of another name.
			l.dropRelease(u.Release.Release)
		}
		l.units[u.Name] = recorded
	})
}

func (l *ledger) dropRelease(r inventory.Release) {
	for name, u := range l.units {
		if u.Release != nil && len(without([]inventory.Release{*u.Release}, r)) == 0 {
			u.Release = nil
		}
		u.Former = without(u.Former, r)
		l.units[name] = u
	}
}

func (l *ledger) uninstalled(r inventory.Release) { l.change(func() { l.dropRelease(r) }) }

func (l *ledger) forget(id object.ID) {
	l.change(func() {
		delete(l.entries, id)
		delete(l.written, id)
	})
}

func (l *ledger) kept(r *plan.Removal) {
	e := *r.Entry
	if e.Kept = true; r.Seen.Exists() {
		// The release that it names may be about to leave the record.
		e.Alongside = apply.Claimants(r.Seen.Meta)
	}
	l.change(func() { l.entries[e.ID] = e })
}

// undone puts an object's entry back as it was. Its state will not match, so the next run compares it in full.
func (l *ledger) undone(c *plan.Change, live object.Object) {
	l.forget(c.ID)
	if c.Recorded != nil {
		e := *c.Recorded
		e.UID = live.UID()
		l.change(func() { l.entries[c.ID] = e })
	}
}

func (l *ledger) record() inventory.Record {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	record := inventory.Record{FormatVersion: inventory.FormatVersion, Run: l.run}
	inUse, unpruned := map[string]bool{}, map[string]bool{}
	for _, id := range slices.SortedFunc(maps.Keys(l.entries), object.ID.Compare) {
		e := l.entries[id]
		if w, written := l.written[id]; written {
			e.State = l.plan.Proof(w.change, w.meta)
		}
		record.Objects, inUse[e.Unit] = append(record.Objects, e), true
		unpruned[e.Unit] = unpruned[e.Unit] || e.Ordinary() && l.applied[e.Unit] && !l.wanted[id]
	}
	for _, u := range slices.SortedFunc(maps.Values(l.units), func(a, b inventory.Unit) int { return cmp.Compare(a.Name, b.Name) }) {
		if unpruned[u.Name] {
			// The next run would take what has yet to be pruned for what these inputs give.
			u.Inputs = ""
		}
		if inUse[u.Name] || u.Release != nil || len(u.Former) > 0 || l.plan.Unit(u.Name) != nil {
			record.Units = append(record.Units, u)
		}
	}
	return record
}

func (l *ledger) save(ctx context.Context) error {
	return l.plan.Store.Write(ctx, l.record(), l.plan.Key)
}

// close saves the record for the last time, or removes it if a destroy has left nothing to record.
func (l *ledger) close(ctx context.Context) error {
	if l.gone {
		return nil
	}
	record := l.record()
	// The namespace that was made for the record says so itself.
	isHome := func(e inventory.Entry) bool {
		return e.ID == object.NamespaceID(l.plan.Home) && e.Role == inventory.Implied
	}
	hasRelease := func(u inventory.Unit) bool { return u.Release != nil || len(u.Former) > 0 }
	if l.plan.Purpose == plan.Destroy && len(slices.DeleteFunc(slices.Clone(record.Objects), isHome)) == 0 && !slices.ContainsFunc(record.Units, hasRelease) {
		return l.plan.Store.Remove(ctx)
	}
	return l.plan.Store.Write(ctx, record, l.plan.Key)
}
