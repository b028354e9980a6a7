package rollout

import (
	"cmp"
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
	"github.com/stowage-ci/stowage/internal/ready"
	"github.com/stowage-ci/stowage/internal/result"
	"github.com/stowage-ci/stowage/internal/stack"
	"github.com/stowage-ci/stowage/internal/value"
)

func (u *unitRun) applyObject(ctx, waits context.Context, c *plan.Change, live *apply.Live, ordered bool) (err error) {
	node := order.Node{Unit: u.unit.Name, Object: c.ID, Stage: order.Applied}
	if c.Write && ordered {
		if err := u.schedule.wait(waits, node); err != nil {
			return err
		}
	}
	stopped := plan.Outcome{Status: result.HeldBack, Remark: "the run stopped before it was ready"}
	defer func() {
		if c.Status = result.Done; errors.Is(err, context.Canceled) {
			c.Outcome = stopped
		} else if err != nil {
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

func (u *unitRun) awaitReady(ctx context.Context, c *plan.Change, from object.Object) (object.Object, error) {
	if from == nil {
		return nil, diag.New(diag.Place{}, "the object was deleted during the run").WithHint("run again to create it")
	}
	rule, final := u.plan.Rule(c), from
	if rule == (ready.Rule{}) && c.ID.Custom() && (c.Action == result.Create || c.Action == result.Replace) {
		if final = u.awaitStatus(ctx, c, from); ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	final, err := u.await(ctx, u.tracker, subject{u.unit.Name, c.Shown().String(), c.Resource}, final, rule, u.unit.Spec.Timeout)
	if err != nil {
		return nil, err
	}
	c.Remark = cmp.Or(u.tracker.Judge(ctx, final, rule).Reason, c.Remark)
	// The record is of readiness by kind, which a rule of the user's may not have awaited.
	if _, given := u.unit.Rule(c.ID); !given || c.ID.Is(object.Job) && ready.Judge(final, ready.Rule{}).State == ready.Ready {
		u.ledger.ready(c, from, final)
	}
	return final, nil
}

// statusGrace is how long a controller is given to notice a new object, where nothing promises that one will.
const statusGrace = 10 * time.Second

// awaitStatus keeps a new custom resource from passing as ready only because its controller has not written to it yet.
func (u *unitRun) awaitStatus(ctx context.Context, c *plan.Change, from object.Object) object.Object {
	hasStatus := func(live object.Object) bool { return len(live.Map("status")) > 0 }
	if hasStatus(from) || !ready.HasConditions(u.plan.Kinds().CRD(c.ID.GroupKind()), c.Resource.Version) {
		return from
	}
	ctx, cancel := context.WithTimeout(ctx, min(statusGrace, u.unit.Spec.Timeout))
	defer cancel()
	title := c.Shown().String()
	u.say(u.unit.Name, title, "it has no status yet", true)
	live, err := u.tracker.Until(ctx, c.Resource, from, hasStatus)
	said := "has a status"
	if err != nil {
		said = "no controller has given it a status"
		c.Remark = said
	}
	u.say(u.unit.Name, title, said, false)
	return live
}

// subject is an object that is waited for, as progress names it.
type subject struct {
	unit, title string
	resource    cluster.Resource
}

func (r *run) await(ctx context.Context, tracker *ready.Tracker, s subject, from object.Object, rule ready.Rule, timeout time.Duration) (object.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	waited := false
	final, err := tracker.Wait(ctx, s.resource, from, rule, func(verdict ready.Verdict) {
		if verdict.State == ready.Waiting {
			waited = true
			r.say(s.unit, s.title, verdict.Reason, true)
		}
	})
	if err != nil && !errors.Is(err, context.Canceled) {
		// The error has the pod's log, which may print a Secret that the run has not read.
		r.plan.LearnSecretsOf(ctx, from)
	}
	switch {
	case waited && err == nil:
		r.say(s.unit, s.title, "ready", false)
	case waited:
		r.say(s.unit, s.title, "not ready", false)
	}
	return final, err
}

func (u *unitRun) readOutputs(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, u.unit.Spec.Timeout)
	defer cancel()
	var outputs []value.Entry
	for _, output := range u.unit.Spec.Outputs {
		v, err := u.readOutput(ctx, output)
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return diag.New(output.Place, "the output %s is still not there after %s: %s has nothing at %s", output.Name, u.unit.Spec.Timeout, output.Object, output.Path).
				WithHint("check the object's name and the path, or raise the unit's timeout")
		} else if err != nil {
			return diag.Within(output.Place, err)
		}
		outputs = append(outputs, value.Field(output.Name, v))
	}
	u.plan.SetOutputs(u.unit, outputs)
	return nil
}

func (u *unitRun) readOutput(ctx context.Context, output stack.Output) (v *value.Value, err error) {
	ref, c, err := u.plan.Locate(u.unit, output)
	if err != nil {
		return nil, err
	}
	var masks []object.Mask
	var readErr error
	present := func(live object.Object) bool {
		v, readErr = u.plan.ReadOutput(u.unit, output, live, masks)
		return v != nil || readErr != nil
	}
	if c != nil {
		if masks = c.Masks(); u.latest[c] != nil && present(u.latest[c]) {
			return v, readErr
		}
	}
	title := "output " + output.Name
	u.say(u.unit.Name, title, "waiting for "+output.Path, true)
	defer u.say(u.unit.Name, title, "no longer awaited", false)
	// What a controller makes has no label to watch it by, and may not exist yet.
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		live, err := u.plan.Client.Get(ctx, ref.Resource, ref.ID.Namespace, ref.ID.Name)
		switch {
		case err != nil:
			return nil, err
		case live != nil && c != nil:
			_, err = u.tracker.Until(ctx, ref.Resource, live, present)
			return v, errors.Join(err, readErr)
		case live != nil && present(live):
			return v, readErr
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}
