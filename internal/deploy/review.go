package deploy

import (
	"context"
	"errors"
	"slices"

	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/result"
	"github.com/stowage-ci/stowage/internal/review"
	"github.com/stowage-ci/stowage/internal/stack"
	"github.com/stowage-ci/stowage/internal/view"
)

// seal makes a preview that is saved fit to hold an apply to.
func (s *session) seal(ctx context.Context) error {
	if !s.Saved {
		return nil
	}
	return eachTarget(s.selected(), func(t *target) error {
		t.sealer = review.NewSealer(ctx, t.plan.Load())
		return ctx.Err()
	})
}

// checkReviewed refuses a saved plan that cannot be this run's, before any cluster is reached.
func (s *session) checkReviewed() error {
	place, r := diag.Place{File: s.Options.Plan}, s.Reviewed
	switch {
	case r == nil && s.Options.Plan != "" && s.Command == "apply":
		return diag.New(place, "the plan has not been read")
	case r == nil:
		return nil
	case r.Command != "preview" || r.Failed:
		return diag.New(place, "the plan is not the result of a preview that succeeded").WithHint("save one with preview and result-file")
	case r.Stack != s.stack.Name:
		return diag.New(place, "the plan is for the stack %s, and this is %s", r.Stack, s.stack.Name).WithHint("pass this stack's own preview")
	}
	var problems []error
	for _, c := range s.stack.Clusters {
		if s.covers(c.Name) && s.reviewed(c.Name).SealKey == nil {
			problems = append(problems, diag.New(place, "the plan does not cover the cluster %s", c.Name).
				WithHint("limit the run with cluster, or preview again with result-file"))
		}
	}
	for _, c := range r.Clusters {
		if s.covers(c.Name) && !slices.ContainsFunc(s.stack.Clusters, func(now *stack.Cluster) bool { return now.Name == c.Name }) {
			problems = append(problems, diag.New(place, "the plan has the cluster %s, and the stack does not", c.Name).WithHint("preview again, and review that"))
		}
	}
	return errors.Join(problems...)
}

func (s *session) reviewed(name string) result.Cluster {
	if i := slices.IndexFunc(s.Reviewed.Clusters, func(c result.Cluster) bool { return c.Name == name }); i >= 0 {
		return s.Reviewed.Clusters[i]
	}
	return result.Cluster{}
}

// holdToReview checks all that can be judged before a cluster's first write, if the run has a reviewed plan.
func (s *session) holdToReview(ctx context.Context, t *target) error {
	if s.Reviewed == nil {
		return nil
	}
	p := t.plan.Load()
	t.sealer = review.OpenSealer(ctx, p, *s.reviewed(t.Name).SealKey)
	switch {
	case t.sealer != nil:
		return s.holding(t, func(h review.Hold) error { return h.Plan(p) })
	case len(t.waitsOn()) > 0 || ctx.Err() != nil:
		// It is checked at its turn, once it can be reached.
		return ctx.Err()
	}
	return diag.New(diag.Place{File: s.Options.Plan}, "the plan was made for another cluster or namespace, or for a stack that has since been destroyed").
		WithHint("preview again, with a role that reads no more than the apply's, and review that")
}

// holding makes a check against the reviewed plan, if the run has one. holdToReview has found its key.
func (s *session) holding(t *target, check func(review.Hold) error) error {
	if s.Reviewed == nil {
		return nil
	}
	p := t.plan.Load()
	return check(review.Hold{Reviewed: s.reviewed(t.Name), Sealer: t.sealer, Diff: func(c *plan.Change) string { return view.Diff(p, c) }})
}
