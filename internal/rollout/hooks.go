package rollout

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/inventory"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/ready"
	"github.com/stowage-ci/stowage/internal/result"
)

// hookRun runs the hooks of one release.
type hookRun struct {
	*run
	unit    string
	release inventory.Release
	timeout time.Duration
	adopt   bool
	// last says that the release is going, so that nothing would ever remove what its hooks leave.
	last bool
}

// runAll runs an event's hooks one after another, and then deletes those whose policy says so.
func (h hookRun) runAll(ctx context.Context, all []*plan.Hook, event string) error {
	hooks := plan.HooksOn(all, event)
	if len(hooks) == 0 {
		return nil
	}
	refs := make([]apply.Ref, len(hooks))
	for i, hook := range hooks {
		refs[i] = hook.Ref
	}
	// A kind that is not served yet may come with an earlier hook, and then has no objects.
	live := apply.NewObserver(h.plan.Client, h.plan.Owner)
	if err := live.Look(ctx, h.plan.Served(refs)); err != nil {
		return err
	}
	if err := live.Fill(ctx, refs); err != nil {
		return err
	}
	spent := map[*plan.Hook]object.Object{}
	var failure error
	for _, hook := range hooks {
		written, err := h.runOne(ctx, hook, event, live.Get(hook.ID))
		if written != nil && (err == nil && (hook.DeleteOnSuccess || h.last) || err != nil && hook.DeleteOnFailure) {
			spent[hook] = written
		}
		if hook.Ran[event] = result.Done; err != nil {
			hook.Ran[event] = result.Failed
			place := hook.Want.Rendered.Place
			place.Object = event + " hook " + hook.Want.Shown.String()
			failure = diag.Within(place, err)
			break
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var deletions errgroup.Group
	for hook, written := range spent {
		deletions.Go(func() error {
			gone, err := h.remove(ctx, hook, apply.LiveOf(written))
			if gone {
				h.ledger.forget(hook.ID)
			}
			return err
		})
	}
	return errors.Join(failure, deletions.Wait())
}

func (h hookRun) runOne(ctx context.Context, hook *plan.Hook, event string, live *apply.Live) (object.Object, error) {
	step, title := hook.Step, hook.Want.Shown.String()
	if live != nil {
		ours := func(id apply.ReleaseID) bool { return id.Name == h.release.Name && id.Namespace == h.release.Namespace }
		if live.Denied != nil {
			return nil, apply.Explain(live.Denied)
		} else if owner := h.plan.Owner.Foreign(live.Meta, step.Body, ours); owner != "" && !h.adopt {
			return nil, diag.New(diag.Place{}, "the object belongs to %s", owner).WithHint("rename it, or set adopt: true on the unit to take it over")
		} else if h.plan.Wants(hook.ID) {
			// The stack has it as an ordinary object too, and keeps it up to date as that.
			return nil, nil
		}
		step.Live = live.Body
		if hook.Renewed || runsOnce(hook.ID) || !live.Exists() {
			if gone, err := h.remove(ctx, hook, live); err != nil {
				return nil, err
			} else if gone {
				step.Live = nil
			} else if runsOnce(hook.ID) {
				return nil, diag.New(diag.Place{}, "an earlier object of this name may not be deleted, so the hook cannot run").WithHint("delete it yourself")
			}
		}
	}
	awaited := runsOnce(hook.ID) || hook.ID.Is(object.CRD)
	written, err := h.send(ctx, ctx, &step, awaited, h.timeout, func(reason string) { h.say(h.unit, title, reason, true) })
	if err != nil {
		return nil, err
	}
	h.ledger.wroteHook(h.unit, hook)
	h.say(h.unit, title, "created as a "+event+" hook", false)
	if awaited {
		_, err = h.await(ctx, h.tracker, subject{h.unit, title, hook.Resource}, written, ready.Rule{}, h.timeout)
	}
	return written, err
}

// remove deletes a hook's object if the gate allows, which for a protected kind it never does.
func (h hookRun) remove(ctx context.Context, hook *plan.Hook, live *apply.Live) (gone bool, err error) {
	if h.plan.Wants(hook.ID) {
		return false, nil
	}
	claim := apply.Claim{Ref: hook.Ref, Release: apply.ReleaseID{Namespace: h.release.Namespace, Name: h.release.Name}, Renewal: true}
	verdict, err := apply.Gate{Owner: h.plan.Owner}.Delete(ctx, h.plan.Client, claim, live)
	if err != nil {
		return false, apply.Explain(err)
	} else if verdict.Fate != apply.Delete {
		return false, nil
	}
	if apply.Lingers(hook.ID, live) {
		if err := h.waitGone(ctx, hook.Ref, live, h.timeout); err != nil {
			return false, err
		}
	}
	return true, nil
}
