package deploy

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/result"
	"github.com/stowage-ci/stowage/internal/rollout"
	"github.com/stowage-ci/stowage/internal/value"
)

func (s *session) apply(ctx context.Context) error {
	if err := errors.Join(eachTarget(s.selected(), s.admit), s.checkOutputsKnown()); err != nil {
		return err
	}
	return s.rollOut(ctx, s.waves())
}

func (s *session) destroy(ctx context.Context) error {
	if err := eachTarget(s.selected(), s.admit); err != nil || s.Options.DryRun {
		return err
	}
	if s.Confirm != nil {
		if preview := s.outcome(nil).Log; preview.Changed && !s.Confirm(preview) {
			return diag.New(diag.Place{}, "the destroy was not confirmed, and nothing was deleted")
		}
	}
	waves := s.waves()
	slices.Reverse(waves)
	return s.rollOut(ctx, waves)
}

// waves groups the run's clusters so that each comes after all that it needs.
func (s *session) waves() (waves [][]*target) {
	depth := map[string]int{}
	for _, t := range s.targets {
		for _, need := range t.Needs {
			depth[t.Name] = max(depth[t.Name], depth[need]+1)
		}
		for len(waves) <= depth[t.Name] {
			waves = append(waves, nil)
		}
		if t.selected {
			waves[depth[t.Name]] = append(waves[depth[t.Name]], t)
		}
	}
	return slices.DeleteFunc(waves, func(wave []*target) bool { return len(wave) == 0 })
}

func (s *session) rollOut(ctx context.Context, waves [][]*target) error {
	s.writing = true
	for i, wave := range waves {
		err := eachTarget(wave, func(t *target) error { return s.rollOutTo(ctx, t, i > 0) })
		if err != nil {
			for _, t := range slices.Concat(waves[i+1:]...) {
				t.status, t.reason = result.HeldBack, "an earlier wave failed"
			}
			return err
		}
	}
	return nil
}

// rollOutTo plans a cluster again if earlier waves have run since its plan was made.
func (s *session) rollOutTo(ctx context.Context, t *target, stale bool) (err error) {
	replan := func(ctx context.Context) (*plan.Plan, error) {
		err := s.makePlan(ctx, t)
		if err == nil {
			err = s.admit(t)
		}
		return t.plan.Load(), err
	}
	p := t.plan.Load()
	if stale {
		if p, err = replan(ctx); err != nil {
			return err
		}
	}
	if waits := slices.Concat(t.connection.WaitsOn, t.connection.NamespaceWaitsOn); len(waits) > 0 {
		return refuseUnknown(t.Place, waits)
	}
	s.Progress(result.Event{Cluster: t.Name, Message: t.identity()})
	_, err = rollout.Run(ctx, p, rollout.Options{
		Run: s.workflowRun(), Holder: s.holder(), Timeout: s.Options.Timeout, LockTimeout: s.Options.LockTimeout,
		Progress: s.Progress, Replan: replan,
		CheckUnit:     func(u *plan.Unit) error { return s.holding(t, func(h hold) error { return h.Unit(u) }) },
		CheckRemovals: func(p *plan.Plan) error { return s.holding(t, func(h hold) error { return h.Removals(p) }) },
	})
	t.status = result.Done
	return err
}

// admit makes the checks that come before a cluster's first write.
func (s *session) admit(t *target) error {
	p := t.plan.Load()
	problems := []error{s.checkOrder(p), refuseUnknown(t.Place, s.neverKnown(t, slices.Concat(t.connection.WaitsOn, t.connection.NamespaceWaitsOn)))}
	for _, u := range p.Units {
		if u.Selected {
			place := u.Place
			place.Unit = u.Name
			problems = append(problems, refuseUnknown(place, s.neverKnown(t, u.WaitsOn)))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	return s.holding(t, func(h hold) error { return h.Plan(p) })
}

func (s *session) checkOutputsKnown() error {
	outputs, err := s.stack.Outputs(nil, s.selectedNames())
	for _, output := range outputs {
		inputs := slices.DeleteFunc(output.AllMarks().Names(value.Awaited), func(name string) bool {
			return strings.HasPrefix(name, "units.") || strings.HasPrefix(name, "clusters.")
		})
		err = errors.Join(err, refuseUnknown(output.Place(), inputs))
	}
	return err
}

// neverKnown returns those of the unknown values that no unit of this run will give.
func (s *session) neverKnown(t *target, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		path, producer := strings.Split(name, "."), t
		if len(path) > 2 && path[0] == "clusters" && slices.Contains(t.Reads, path[1]) {
			path, producer = path[2:], s.target(path[1])
		}
		return len(path) > 1 && path[0] == "units" && producer.selected && (len(s.Options.Units) == 0 || slices.Contains(s.Options.Units, path[1]))
	})
}

func refuseUnknown(place diag.Place, names []string) error {
	if len(names) == 0 {
		return nil
	}
	return diag.New(place, "%s is unknown, and only a preview can do without it", strings.Join(names, " and ")).
		WithHint("run the step, job or unit that gives it first, or pass its value")
}

func (s *session) selectedNames() (names []string) {
	for _, t := range s.selected() {
		names = append(names, t.Name)
	}
	return names
}

func (s *session) status(ctx context.Context) error {
	return eachTarget(s.selected(), func(t *target) error {
		if t.client == nil {
			return diag.New(t.Place, "the cluster cannot be reached, as %s is unknown", strings.Join(t.connection.WaitsOn, " and ")).WithHint("pass its value")
		}
		p := t.plan.Load()
		if err := p.CheckHealth(ctx); err != nil {
			return err
		}
		t.status = result.Healthy
		if slices.ContainsFunc(p.Units, func(u *plan.Unit) bool { return u.Status == result.Unhealthy }) {
			t.status = result.Unhealthy
		}
		return nil
	})
}
