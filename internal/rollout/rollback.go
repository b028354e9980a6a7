package rollout

import (
	"context"
	"errors"
	"fmt"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/release"
)

// beginRollback stores the previous revision again as a new one, as Helm does.
func (x *undoing) beginRollback(ctx context.Context, u *unitRun) error {
	for _, hook := range u.unit.Hooks {
		// A first install takes its hooks' objects with it.
		if len(hook.Ran) > 0 && (runsOnce(hook.ID) || u.previous != nil && !hook.DeleteOnSuccess) {
			x.plan.Warn(diag.New(diag.Place{Unit: u.unit.Name, Object: hook.Want.Shown.String()}, "what this hook did cannot be undone"))
		}
	}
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

// finishRollback closes the release, given how putting back its objects went, and returns how the whole undo did.
func (x *undoing) finishRollback(ctx context.Context, u *unitRun, failure error) error {
	if u.revision == nil {
		return failure
	}
	history := u.unit.Release.History
	switch {
	case failure != nil:
	case u.previous != nil:
		if failure = x.runRollbackHooks(ctx, u, release.Rollback.After()); failure == nil {
			return history.Finish(ctx, fmt.Sprint("Rollback to ", u.previous.Number))
		}
	case len(history.Revisions) == 1:
		return x.uninstall(ctx, u)
	}
	// A pending revision would block Helm. The attempts of earlier runs stay, as their objects do.
	return errors.Join(failure, history.Fail(x.closing, "Failed, and not rolled back"))
}

// uninstall removes the release that a first install began.
func (x *undoing) uninstall(ctx context.Context, u *unitRun) error {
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
	return u.unit.Release.History.Remove(ctx)
}
