package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/inventory"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/ready"
	"github.com/stowage-ci/stowage/internal/release"
	"github.com/stowage-ci/stowage/internal/result"
)

// undoing puts units back as the run found them. The record names all that the run wrote until each object is back, so
// a run that is killed halfway is recovered like any other.
type undoing struct {
	*run
	mutex    sync.Mutex
	restored map[*plan.Change]object.Object
}

// undo takes units back, the last to start first, and waits until what was ready is ready again.
func (r *run) undo(ctx context.Context, units []*unitRun) error {
	x := &undoing{run: r, restored: map[*plan.Change]object.Object{}}
	units = slices.DeleteFunc(slices.Clone(units), func(u *unitRun) bool { return len(u.journal) == 0 && u.revision == nil })
	var problems []error
	for _, u := range slices.Backward(units) {
		r.say(u.unit.Name, "", "undoing", false)
		problems = append(problems, diag.Within(diag.Place{Unit: u.unit.Name}, x.undoUnit(ctx, u)))
	}
	problems = append(problems, x.awaitRestored(ctx))
	for _, u := range units {
		if u.unit.Status == result.Undone {
			problems = append(problems, diag.Within(diag.Place{Unit: u.unit.Name}, x.finishRollback(ctx, u)))
		}
	}
	var all []error
	for _, problem := range diag.List(errors.Join(problems...)) {
		problem.Message = "while undoing: " + problem.Message
		all = append(all, problem)
	}
	return errors.Join(all...)
}

func (x *undoing) undoUnit(ctx context.Context, u *unitRun) error {
	for _, hook := range u.unit.Hooks {
		if len(hook.Ran) > 0 && runsOnce(hook.ID) {
			u.unit.Notes = append(u.unit.Notes, "what the hook "+hook.Want.Shown.String()+" did cannot be undone")
		}
	}
	if err := x.beginRollback(ctx, u); err != nil {
		return err
	}
	var made, changed []*plan.Change
	for c := range u.journal {
		if c.Action == result.Create || c.Action == result.Replace {
			made = append(made, c)
		}
		if c.Action != result.Create {
			changed = append(changed, c)
		}
	}
	idOf := func(c *plan.Change) object.ID { return c.ID }
	isReplaced := func(c *plan.Change) bool { return c.Action == result.Replace }
	// Configuration goes back before the workloads that read it, and what they no longer use goes after them.
	for _, batch := range slices.Backward(byRank(slices.DeleteFunc(slices.Clone(changed), isReplaced), idOf)) {
		if err := each(batch, func(c *plan.Change) error { return diag.Within(c.Place(), x.revert(ctx, c, u.journal[c])) }); err != nil {
			return err
		}
	}
	if err := x.unmake(ctx, u, made); err != nil {
		return err
	}
	x.ledger.unitUndone(u.unit)
	u.unit.Status = result.Undone
	return nil
}

func (x *undoing) revert(ctx context.Context, c *plan.Change, written object.Object) (err error) {
	if written == nil {
		// The write failed, or only its reply did.
		if written, err = x.plan.Client.Get(ctx, c.Resource, c.ID.Namespace, c.ID.Name); err != nil || written == nil {
			return err
		}
	}
	live, err := apply.Revert(ctx, x.plan.Client, c.Ref, c.Live, written, c.Stamp.Manager())
	if err != nil {
		return apply.Explain(err)
	}
	x.note(c, live)
	return nil
}

func (x *undoing) note(c *plan.Change, live object.Object) {
	x.ledger.undone(c, live)
	c.Outcome = plan.Outcome{Status: result.Undone}
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.restored[c] = live
}

// unmake deletes what the run created, and brings back what it replaced. Consent to delete is for what leaves the stack,
// so nothing protected goes here.
func (x *undoing) unmake(ctx context.Context, u *unitRun, made []*plan.Change) error {
	removals := map[*plan.Change]*plan.Removal{}
	for _, c := range made {
		if written := u.journal[c]; written != nil || c.Action == result.Create {
			claim := apply.Claim{Ref: c.Ref, UID: written.UID(), Renewal: true}
			removals[c] = &plan.Removal{Claim: claim, Verdict: apply.Verdict{Fate: apply.Delete}, Entry: new(entryFor(c))}
			removals[c].Entry.UID = written.UID()
		}
	}
	served := slices.DeleteFunc(slices.Collect(maps.Values(removals)), func(r *plan.Removal) bool {
		return r.UID == "" && len(x.plan.Served([]apply.Ref{r.Ref})) == 0
	})
	if err := x.deleteInOrder(ctx, apply.Gate{Owner: x.plan.Owner}, served); err != nil {
		return err
	}
	return each(made, func(c *plan.Change) error {
		switch removal := removals[c]; {
		case removal != nil && removal.Fate == apply.Keep:
			c.Remark = "not undone: " + removal.Reason
		case c.Action == result.Create:
			c.Outcome = plan.Outcome{Status: result.Undone}
		case runsOnce(c.ID):
			c.Remark = "not undone: the earlier one would run again"
		default:
			return diag.Within(c.Place(), x.recreate(ctx, c))
		}
		return nil
	})
}

func (x *undoing) recreate(ctx context.Context, c *plan.Change) error {
	live, err := x.plan.Client.Get(ctx, c.Resource, c.ID.Namespace, c.ID.Name)
	if err == nil && live == nil {
		live, err = apply.Recreate(ctx, x.plan.Client, c.Ref, c.Live, c.Stamp.Manager())
	}
	if err != nil {
		return apply.Explain(err)
	}
	x.note(c, live)
	return nil
}

func (x *undoing) awaitRestored(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// An object that had been adopted has lost the stack's label again.
	tracker := ready.NewTracker(ctx, x.plan.Client, "")
	return each(slices.Collect(maps.Keys(x.restored)), func(c *plan.Change) error {
		rule := x.plan.Rule(c)
		if x.restored[c] == nil || c.KnownReady() || ready.Judge(c.Live, rule).State != ready.Ready {
			return nil
		}
		_, err := x.await(ctx, tracker, subject{c.Unit.Name, c.Shown().String(), c.Resource}, x.restored[c], rule, c.Unit.Spec.Timeout)
		return diag.Within(c.Place(), err)
	})
}

// beginRollback stores the previous revision again as a new one, as Helm does.
func (x *undoing) beginRollback(ctx context.Context, u *unitRun) error {
	if u.revision == nil || u.previous == nil {
		return nil
	}
	history := u.unit.Release.History
	record, err := history.Load(ctx, u.previous)
	if err != nil {
		return err
	}
	if _, err := history.Begin(ctx, record, release.Rollback.Pending()); err != nil {
		return err
	}
	return x.runRollbackHooks(ctx, u, release.Rollback.Before())
}

func (x *undoing) runRollbackHooks(ctx context.Context, u *unitRun, event string) error {
	hooks, err := x.plan.StoredHooks(ctx, u.unit.Release.History, u.previous)
	if err != nil {
		return err
	}
	return hookRun{run: x.run, unit: u.unit.Name, release: u.unit.Release.Release, timeout: u.unit.Spec.Timeout}.runAll(ctx, hooks, event)
}

// finishRollback completes the rollback of an upgrade, or removes the release that a first install began.
func (x *undoing) finishRollback(ctx context.Context, u *unitRun) error {
	if u.revision == nil {
		return nil
	}
	history := u.unit.Release.History
	if u.previous != nil {
		if err := x.runRollbackHooks(ctx, u, release.Rollback.After()); err != nil {
			return err
		}
		return history.Finish(ctx, fmt.Sprint("Rollback to ", u.previous.Number))
	}
	var leftovers []*plan.Removal
	for _, hook := range u.unit.Hooks {
		if len(hook.Ran) > 0 && !x.plan.Wants(hook.ID) {
			entry := hookEntry(u.unit.Name, hook)
			leftovers = append(leftovers, &plan.Removal{Claim: apply.Claim{Ref: hook.Ref, Renewal: true}, Verdict: apply.Verdict{Fate: apply.Delete}, Entry: &entry})
		}
	}
	if err := x.deleteInOrder(ctx, apply.Gate{Owner: x.plan.Owner}, leftovers); err != nil {
		return err
	}
	if err := history.Remove(ctx); err != nil {
		return err
	}
	x.ledger.uninstalled(inventory.Release{Name: history.Name, Namespace: history.Namespace})
	return nil
}
