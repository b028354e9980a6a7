package rollout

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/graph"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/order"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/ready"
	"github.com/stowage-ci/stowage/internal/result"
)

// undoing puts units back as the run found them. The stored record names all that the run wrote until the undo is over,
// so a run that is killed halfway is recovered like any other.
type undoing struct {
	*run
	mutex    sync.Mutex
	restored map[*plan.Change]object.Object
	// stuck says that something that the run made is still there, and may need its Namespace or CRD.
	stuck bool
}

// undo takes units back, dependants first, and waits until what was ready is ready again. What cannot be put back does
// not stop it from putting back the rest.
func (r *run) undo(ctx context.Context, started []*unitRun) error {
	x := &undoing{run: r, restored: map[*plan.Change]object.Object{}}
	units := inOrder(slices.DeleteFunc(slices.Clone(started), func(u *unitRun) bool { return len(u.journal) == 0 && u.revision == nil }))
	failures := map[string]error{}
	for _, u := range slices.Backward(units) {
		failures[u.unit.Name] = x.undoUnit(ctx, u)
	}
	problems := []error{x.awaitRestored(ctx)}
	for _, u := range slices.Backward(units) {
		name := u.unit.Name
		failures[name] = x.finishRollback(ctx, u, failures[name])
		u.unit.Outcome = plan.Outcome{Status: result.Undone}
		if failures[name] != nil {
			u.unit.Outcome = plan.Outcome{Status: result.Failed, Remark: "it could not be undone in full"}
			x.stuck = true
		}
		r.say(name, "", string(u.unit.Status), false)
		problems = append(problems, diag.Within(diag.Place{Unit: name}, failures[name]))
	}
	covered := r.covered(started)
	problems = append(problems, x.removeHolders(ctx, covered, units))
	for _, u := range covered {
		if failures[u.Name] == nil {
			x.restoreRecord(u, units)
		}
	}
	return whileUndoing(errors.Join(problems...))
}

// whileUndoing tells an undo's problems from the one that caused it.
func whileUndoing(err error) error {
	var all []error
	for _, problem := range diag.List(err) {
		problem.Message = "while undoing: " + problem.Message
		all = append(all, problem)
	}
	return errors.Join(all...)
}

// covered returns the units that an undo is for. With an atomic stack, those that never started are in the record too.
func (r *run) covered(started []*unitRun) []*plan.Unit {
	return slices.DeleteFunc(slices.Clone(r.plan.Units), func(u *plan.Unit) bool {
		return !u.Selected || !r.plan.Stack.Atomic && u != started[0].unit
	})
}

// inOrder puts each unit after those that any of its objects waited for. Units that waited for each other stay in the
// order in which they started.
func inOrder(units []*unitRun) []*unitRun {
	byName, needs := map[string]*unitRun{}, map[string][]*unitRun{}
	var planned []*plan.Unit
	for _, u := range units {
		byName[u.unit.Name], planned = u, append(planned, u.unit)
	}
	for _, edge := range order.Infer(plan.Order(planned...)) {
		if edge.From.Unit != edge.To.Unit {
			needs[edge.To.Unit] = append(needs[edge.To.Unit], byName[edge.From.Unit])
		}
	}
	if sorted, cycle := graph.Sort(units, func(u *unitRun) []*unitRun { return needs[u.unit.Name] }); cycle == nil {
		return sorted
	}
	return units
}

func isHolder(c *plan.Change) bool {
	return c.Action == result.Create && (c.ID.Is(object.Namespace) || c.ID.Is(object.CRD))
}

func (x *undoing) undoUnit(ctx context.Context, u *unitRun) error {
	x.say(u.unit.Name, "", "undoing", false)
	x.ledger.change(func() { x.ledger.unprove(u.unit.Name) })
	problems := []error{x.beginRollback(ctx, u)}
	var created, replaced, changed []*plan.Change
	for c, written := range u.journal {
		if c.Action != result.Create {
			changed = append(changed, c)
		} else if !isHolder(c) {
			created = append(created, c)
		}
		if c.Action == result.Replace && written != nil {
			replaced = append(replaced, c)
		}
	}
	problems = append(problems, x.unmake(ctx, replaced))
	// Configuration goes back before the workloads that read it, and what they no longer use goes after them.
	for _, batch := range slices.Backward(byRank(changed, func(c *plan.Change) object.ID { return c.ID })) {
		problems = append(problems, each(batch, func(c *plan.Change) error { return diag.Within(c.Place(), x.putBack(ctx, c, u.journal[c])) }))
	}
	problems = append(problems, x.unmake(ctx, created))
	return errors.Join(problems...)
}

// putBack restores an object that the run found. written is nil if its write failed, or only the reply did.
func (x *undoing) putBack(ctx context.Context, c *plan.Change, written object.Object) error {
	var live object.Object
	var err error
	if c.Action == result.Replace {
		live, err = x.recreate(ctx, c)
	} else {
		live, err = x.revert(ctx, c, written)
	}
	if err != nil {
		c.Status = result.Failed
		return apply.Explain(err)
	}
	if live != nil {
		x.ledger.undone(c, live)
		c.Outcome = plan.Outcome{Status: result.Undone}
		x.mutex.Lock()
		defer x.mutex.Unlock()
		x.restored[c] = live
	}
	return nil
}

func (x *undoing) revert(ctx context.Context, c *plan.Change, written object.Object) (_ object.Object, err error) {
	if written == nil {
		written, err = x.plan.Client.Get(ctx, c.Resource, c.ID.Namespace, c.ID.Name)
		// Whatever refused the write may refuse its undoing too, so none is sent where there is nothing to undo.
		if err != nil || written == nil || object.Equal(withoutStatus(written), withoutStatus(c.Live)) {
			return written, err
		}
	}
	before := c.Live
	for _, path := range c.Carry {
		// These are someone else's, and may have moved on since the plan was made.
		for _, field := range written.Find(path) {
			before = before.With(field.Path, field.Value)
		}
	}
	return apply.Revert(ctx, x.plan.Client, c.Ref, before, written, c.Stamp.Manager())
}

// withoutStatus leaves what only a write to the object itself changes.
func withoutStatus(o object.Object) object.Object {
	return o.Without(object.Keys("status")).Without(object.Keys("metadata", "resourceVersion")).Without(object.Keys("metadata", "managedFields"))
}

// recreate brings back what the run deleted in order to replace it. It returns nil where that cannot be done.
func (x *undoing) recreate(ctx context.Context, c *plan.Change) (object.Object, error) {
	live, err := x.plan.Client.Get(ctx, c.Resource, c.ID.Namespace, c.ID.Name)
	seen := apply.LiveOf(live)
	switch {
	case err != nil || seen.Exists() && live.UID() == c.Live.UID():
		return live, err
	case seen.Exists():
		x.cannotUndo(c, "its replacement may not be deleted")
		return nil, nil
	case runsOnce(c.ID):
		x.cannotUndo(c, "the earlier one would run again if it were brought back")
		return nil, nil
	case seen != nil:
		if err := x.waitGone(ctx, c.Ref, seen, c.Unit.Spec.Timeout); err != nil {
			return nil, err
		}
	}
	if c.ID.Is(object.Claim) || c.ID.Is(object.Volume) {
		x.plan.Warn(diag.New(c.Place(), "the deletion of the volume's data cannot be undone"))
	}
	return apply.Recreate(ctx, x.plan.Client, c.Ref, c.Live, c.Stamp.Manager())
}

func (x *undoing) cannotUndo(c *plan.Change, why string) {
	c.Remark = "not undone: " + why
	x.plan.Warn(diag.New(c.Place(), "the %s cannot be undone: %s", c.Action, why))
}

// unmake deletes what the run made, as far as the gate allows.
func (x *undoing) unmake(ctx context.Context, made []*plan.Change) error {
	removals := make([]*plan.Removal, len(made))
	var served []*plan.Removal
	for i, c := range made {
		entry := entryFor(c)
		x.ledger.change(func() { entry.UID = x.ledger.entries[c.ID].UID })
		removals[i] = &plan.Removal{Claim: apply.Claim{Ref: c.Ref, UID: entry.UID, Renewal: true}, Verdict: apply.Verdict{Fate: apply.Delete}, Entry: &entry}
		if entry.UID != "" || len(x.plan.Served([]apply.Ref{c.Ref})) > 0 {
			served = append(served, removals[i])
		} else {
			x.settleRemoval(removals[i])
		}
	}
	err := x.deleteInOrder(ctx, x.plan.Gate(), served)
	for i, c := range made {
		switch removal := removals[i]; {
		case c.Action == result.Replace || removal.Status != result.Done:
		case removal.Fate == apply.Keep:
			x.cannotUndo(c, removal.Reason)
			x.stuck = true
		case c.Status != "":
			c.Outcome = plan.Outcome{Status: result.Undone}
			if runsOnce(c.ID) && removal.UID != "" {
				x.plan.Warn(diag.New(c.Place(), "it is deleted again, but what it did cannot be undone"))
			}
		}
	}
	return err
}

// removeHolders deletes the Namespaces and CRDs that the run made, last of all. They stay while anything may be in them.
func (x *undoing) removeHolders(ctx context.Context, covered []*plan.Unit, units []*unitRun) error {
	var made []*plan.Change
	for _, u := range covered {
		for _, c := range slices.Concat(x.plan.NamespacesOf(u), u.Changes) {
			switch {
			case !isHolder(c) || !x.attempted(c, units):
			case c.ID == object.NamespaceID(x.plan.Home):
				x.cannotUndo(c, "it holds the stack's record")
			case x.plan.Stack.AllowDelete.Match(c.ID) && (x.stuck || !x.plan.Stack.Atomic):
				x.cannotUndo(c, "objects that stay may need it")
			default:
				made = append(made, c)
			}
		}
	}
	return x.unmake(ctx, made)
}

// attempted reports whether the run tried to write an object. A Namespace may be made ahead of its unit's turn.
func (x *undoing) attempted(c *plan.Change, units []*unitRun) bool {
	x.run.mutex.Lock()
	defer x.run.mutex.Unlock()
	return x.namespaces[c] != nil || slices.ContainsFunc(units, func(u *unitRun) bool { _, tried := u.journal[c]; return tried })
}

// restoreRecord takes back what the run only meant to do. A release that it had not had before must go from the record
// above all, or a stack without the unit would uninstall what someone else installed.
func (x *undoing) restoreRecord(u *plan.Unit, units []*unitRun) {
	for _, c := range slices.Concat(x.plan.NamespacesOf(u), u.Changes) {
		if c.Write && !x.attempted(c, units) {
			x.ledger.forget(c.ID)
			if c.Recorded != nil {
				x.ledger.change(func() { x.ledger.entries[c.ID] = *c.Recorded })
			}
		}
	}
	if !u.Writes() {
		return
	}
	x.ledger.change(func() {
		delete(x.ledger.units, u.Name)
		for _, found := range x.plan.Stored.Record.Units {
			sameRelease := u.Release != nil && found.Release != nil && found.Release.Name == u.Release.Name
			renamed := sameRelease && x.plan.Unit(found.Name) == nil
			if found.Name == u.Name || renamed {
				// Without its inputs, the next run renders it.
				found.Inputs = ""
				x.ledger.units[found.Name] = found
			}
		}
	})
}

func (x *undoing) awaitRestored(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// An object that had been adopted has lost the stack's label again.
	tracker := ready.NewTracker(ctx, x.plan.Client, "")
	return each(slices.Collect(maps.Keys(x.restored)), func(c *plan.Change) error {
		rule := x.plan.Rule(c)
		if c.KnownReady() || ready.Judge(c.Live, rule).State != ready.Ready {
			return nil
		}
		_, err := x.await(ctx, tracker, subject{c.Unit.Name, c.Shown().String(), c.Resource}, x.restored[c], rule, c.Unit.Spec.Timeout)
		return diag.Within(c.Place(), err)
	})
}
