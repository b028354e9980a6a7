package rollout

import (
	"context"
	"errors"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/stowage-ci/stowage/internal/apply"
	"github.com/stowage-ci/stowage/internal/cluster"
	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/order"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/result"
)

// applyObject writes one object at its turn if it needs that, waits until it is ready, and releases what waits for it.
func (u *unitRun) applyObject(ctx, waits context.Context, c *plan.Change, live *apply.Live, ordered bool) (err error) {
	node := order.Node{Unit: u.unit.Name, Object: c.ID, Stage: order.Applied}
	if c.Write && ordered {
		if err := u.schedule.wait(waits, node); err != nil {
			return err
		}
	}
	stopped := plan.Outcome{Status: result.HeldBack, Remark: "the run stopped before it was ready"}
	defer func() {
		switch {
		case err == nil:
			c.Status = result.Done
		case errors.Is(err, context.Canceled):
			c.Outcome = stopped
		default:
			c.Status, err = result.Failed, diag.Within(c.Place(), err)
		}
	}()
	var current object.Object
	if live != nil {
		current = live.Body
	}
	if c.Write {
		if current, err = u.write(ctx, waits, c); err != nil {
			return err
		}
		stopped = plan.Outcome{Status: result.Unready}
	}
	u.schedule.reach(node)
	if mustAwait(c) {
		if current, err = u.awaitReady(waits, c, current); err != nil {
			return err
		}
	}
	u.journalMutex.Lock()
	u.latest[c] = current
	u.journalMutex.Unlock()
	node.Stage = order.Ready
	u.schedule.reach(node)
	return nil
}

// mustAwait reports whether the object has to be seen ready. One that needs no write and was not found is a Job that has
// expired, or is of an API group that does not answer.
func mustAwait(c *plan.Change) bool { return !c.KnownReady() && (c.Write || c.Seen != nil) }

var done = map[result.Action]string{result.Create: "created", result.Update: "updated", result.Replace: "replaced"}

func (u *unitRun) write(ctx, waits context.Context, c *plan.Change) (object.Object, error) {
	title := c.Shown().String()
	u.note(c, nil)
	step := c.Step
	if c.Action == result.Replace {
		if _, err := u.plan.Gate().Delete(ctx, u.plan.Client, u.plan.Renewal(c), c.Seen); err != nil {
			return nil, apply.Explain(err)
		}
	}
	if c.Action == result.Replace || c.Action == result.Create && c.Seen != nil {
		if err := u.waitGone(waits, c.Ref, c.Seen, u.unit.Spec.Timeout); err != nil {
			return nil, err
		}
		step.Live = nil
	}
	send := func() (object.Object, error) {
		return u.send(ctx, waits, &step, mustAwait(c), u.unit.Spec.Timeout, func(reason string) { u.say(u.unit.Name, title, reason, true) })
	}
	written, err := send()
	for pause := 50 * time.Millisecond; bySchema(err) && u.plan.DefinitionChanges(c) && pause < schemaLag && waits.Err() == nil; pause *= 2 {
		time.Sleep(pause)
		written, err = send()
	}
	if err != nil {
		return nil, err
	}
	u.note(c, written)
	u.ledger.wrote(c, written)
	if c.Action == result.Update {
		c.After = written
	}
	if c.Action != result.None {
		u.say(u.unit.Name, title, done[c.Action], false)
	}
	return written, nil
}

// schemaLag bounds the pauses that a server is given to take up a changed CRD. No condition tells when it has.
const schemaLag = time.Second

// bySchema reports whether an error may be a schema's verdict.
func bySchema(err error) bool {
	return apierrors.IsInvalid(err) || err != nil && strings.Contains(err.Error(), "failed to create typed patch object")
}

func (u *unitRun) note(c *plan.Change, written object.Object) {
	u.journalMutex.Lock()
	defer u.journalMutex.Unlock()
	u.journal[c] = written
}

// send writes an object. If it is going to be awaited its watch starts first, as a Job may be gone as soon as it has run.
func (r *run) send(ctx, waits context.Context, step *apply.Step, awaited bool, timeout time.Duration, waiting func(string)) (object.Object, error) {
	if awaited && !step.ID.Custom() {
		started := r.tracker.Watch(step.Resource, step.ID.Namespace)
		if runsOnce(step.ID) {
			select {
			case <-started:
			case <-waits.Done():
				return nil, waits.Err()
			}
		}
	}
	// Once the write only waits to be tried again, it ends with the waits.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	last := ""
	written, err := step.Write(ctx, r.plan.Client, time.Now().Add(timeout), func(reason string) {
		if waits.Err() != nil {
			cancel()
		} else if reason != last {
			last = reason
			waiting(reason)
		}
	})
	if err != nil {
		return nil, apply.Explain(err)
	}
	r.plan.Wrote(written)
	return written, nil
}

func runsOnce(id object.ID) bool {
	return id.Is(object.Job) || id.Group == "" && id.Kind == cluster.Pods.Kind
}
