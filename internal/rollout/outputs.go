package rollout

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/stack"
	"github.com/stowage-ci/stowage/internal/value"
)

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
	defer u.say(u.unit.Name, title, "no longer awaited", false)
	// What a controller makes has no label to watch it by, and may not exist yet.
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		live, err := u.plan.Client.Get(ctx, ref.Resource, ref.ID.Namespace, ref.ID.Name)
		switch {
		case err != nil:
			return nil, err
		case live == nil:
			u.say(u.unit.Name, title, fmt.Sprintf("%s does not exist yet", output.Object), true)
		case present(live):
			return v, readErr
		default:
			u.say(u.unit.Name, title, fmt.Sprintf("%s has nothing at %s yet", output.Object, output.Path), true)
		}
		if live != nil && c != nil {
			_, err = u.tracker.Until(ctx, ref.Resource, live, present)
			return v, errors.Join(err, readErr)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}
