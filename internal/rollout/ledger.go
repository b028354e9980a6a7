package rollout

import (
	"context"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/inventory"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/plan"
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

// intend notes all that a unit is about to write.
func (l *ledger) intend(u *plan.Unit) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, c := range slices.Concat(l.plan.NamespacesOf(u), u.Changes) {
		if _, written := l.written[c.ID]; c.Want != nil && !written {
			l.entries[c.ID] = intention(l.plan, c)
		}
		if c.Recorded != nil && c.Recorded.Unit != u.Name && c.Role != inventory.Implied {
			l.unprove(c.Recorded.Unit)
		}
	}
	running := u.RunningHooks()
	for _, hook := range u.Hooks {
		if l.plan.Wants(hook.ID) {
			continue
		}
		if _, recorded := l.entries[hook.ID]; recorded || slices.Contains(running, hook) {
			l.entries[hook.ID] = hookEntry(u.Name, hook)
		}
	}
	if u.Writes() {
		recorded := l.unitFor(u)
		recorded.Inputs, recorded.Setting = "", ""
		l.units[u.Name] = recorded
	}
}

// unitFor is the unit's record with its new release, and with the one that it had among the former.
func (l *ledger) unitFor(u *plan.Unit) inventory.Unit {
	recorded := l.units[u.Name]
	recorded.Name, recorded.Needs = u.Name, u.Needs
	if recorded.Release != nil {
		recorded.Former = append(slices.Clip(recorded.Former), *recorded.Release)
	}
	recorded.Release = nil
	if u.Release != nil {
		recorded.Release = new(u.Release.Release)
		recorded.Former = without(recorded.Former, u.Release.Release)
	}
	return recorded
}

func sameRelease(a, b inventory.Release) bool { return a.Name == b.Name && a.Namespace == b.Namespace }

func without(releases []inventory.Release, r inventory.Release) []inventory.Release {
	return slices.DeleteFunc(slices.Clone(releases), func(other inventory.Release) bool { return sameRelease(other, r) })
}

func hasRelease(u inventory.Unit) bool { return u.Release != nil || len(u.Former) > 0 }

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
			pending := r.Fate != apply.Forget && r.Status == ""
			if pending && r.Entry.UID == "" && !l.plan.Wants(r.ID) {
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
	meta := apply.LiveOf(written).Meta
	e := entryFor(c)
	e.UID, e.Request, e.Alongside = written.UID(), c.Digest, apply.Claimants(meta)
	for _, mask := range c.OldMasks() {
		if outlives(c, written, mask.Path) {
			e.Masks = object.AddMasks(e.Masks, mask)
		}
	}
	l.change(func() {
		l.entries[c.ID] = e
		l.written[c.ID] = writtenObject{c, meta}
	})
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
		e.ReadyAt, e.Expires = final.ResourceVersion(), c.ID.Is(object.Job) && expires(final)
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
		if u.Release != nil && sameRelease(*u.Release, r) {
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
	e.Kept = true
	if r.Seen.Exists() {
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
		record.Objects = append(record.Objects, e)
		inUse[e.Unit] = true
		if e.Ordinary() && l.applied[e.Unit] && !l.wanted[id] {
			unpruned[e.Unit] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.units)) {
		u := l.units[name]
		if unpruned[u.Name] {
			// The next run would take what has yet to be pruned for what these inputs give.
			u.Inputs = ""
		}
		if inUse[u.Name] || hasRelease(u) || l.plan.Unit(u.Name) != nil {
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
	if l.plan.Purpose == plan.Destroy && !l.tracksAnything(record) {
		return l.plan.Store.Remove(ctx)
	}
	return l.plan.Store.Write(ctx, record, l.plan.Key)
}

// tracksAnything does not count the namespace that was made for the record, as its stamp says whose it is.
func (l *ledger) tracksAnything(record inventory.Record) bool {
	for _, e := range record.Objects {
		if e.ID != object.NamespaceID(l.plan.Home) || e.Role != inventory.Implied {
			return true
		}
	}
	return slices.ContainsFunc(record.Units, hasRelease)
}
