package deploy

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/inventory"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/result"
	"github.com/stowage-ci/stowage/internal/review"
	"github.com/stowage-ci/stowage/internal/view"
)

// workflowRun is empty outside GitHub Actions.
func (s *session) workflowRun() inventory.Run {
	run := inventory.Run{Repository: s.Getenv("GITHUB_REPOSITORY"), RepositoryID: s.Getenv("GITHUB_REPOSITORY_ID"), Commit: s.Getenv("GITHUB_SHA")}
	run.ID, _ = strconv.ParseInt(s.Getenv("GITHUB_RUN_ID"), 10, 64)
	run.Attempt, _ = strconv.Atoi(s.Getenv("GITHUB_RUN_ATTEMPT"))
	if run.Repository != "" && run.ID != 0 {
		run.URL = fmt.Sprintf("%s/%s/actions/runs/%d", cmp.Or(s.Getenv("GITHUB_SERVER_URL"), "https://github.com"), run.Repository, run.ID)
	}
	return run
}

func (s *session) holder() string {
	if run := s.workflowRun(); run.URL != "" {
		return run.URL
	}
	host, _ := os.Hostname()
	return fmt.Sprintf("%s@%s (process %d)", cmp.Or(s.Getenv("USER"), "someone"), host, os.Getpid())
}

// checkRepository refuses a stack that another repository deploys under the same name, as each would prune the other's objects.
func (s *session) checkRepository(p *plan.Plan) error {
	recorded, run := p.Stored.Record.Run, s.workflowRun()
	same := recorded.Repository == run.Repository
	if recorded.RepositoryID != "" && run.RepositoryID != "" {
		// A repository keeps its id when it is renamed.
		same = recorded.RepositoryID == run.RepositoryID
	}
	if same || recorded.Repository == "" || run.Repository == "" || s.Options.Force {
		return nil
	}
	return diag.New(diag.Place{}, "the stack %s in the namespace %s belongs to the repository %s", p.Stack.Name, p.Home, recorded.Repository).
		WithHint("give this one another name, or set force to take that stack over and prune what this one lacks")
}

// checkOrder refuses an older workflow run that would put back what a newer one has changed.
func (s *session) checkOrder(p *plan.Plan) error {
	recorded, run := p.Stored.Record.Run, s.workflowRun()
	if run.ID == 0 || run.ID >= recorded.ID || s.Options.Force || !p.Writes() {
		return nil
	}
	return diag.New(diag.Place{}, "this workflow run (%d) is older than the one that last applied the stack, %s", run.ID, recorded.URL).
		WithHint("start a new run, or set force to go back to this one")
}

func (s *session) checkReviewed() error {
	place := diag.Place{File: s.Options.Plan}
	switch r := s.Reviewed; {
	case r == nil:
	case r.Command != "preview" || r.Failed:
		return diag.New(place, "the plan is not the result of a preview that succeeded").WithHint("save one with preview and result-file")
	case r.Stack != s.stack.Name:
		return diag.New(place, "the plan is for the stack %s, and this is %s", r.Stack, s.stack.Name).WithHint("pass this stack's own preview")
	}
	return nil
}

type hold = review.Hold

// holding makes a check against the reviewed plan, if the run has one.
func (s *session) holding(t *target, check func(hold) error) error {
	if s.Reviewed == nil {
		return nil
	}
	place, p := diag.Place{File: s.Options.Plan}, t.plan.Load()
	i := slices.IndexFunc(s.Reviewed.Clusters, func(c result.Cluster) bool { return c.Name == t.Name && c.SealKey != "" })
	if i < 0 {
		return diag.New(place, "the plan does not cover this cluster").WithHint("limit the run with cluster, or preview again with result-file")
	}
	reviewed := s.Reviewed.Clusters[i]
	sealer := review.NewSealer(reviewed.SealKey, p, t.uid())
	if sealer == nil && t.client == nil {
		// It is checked at its turn, once it can be reached.
		return nil
	} else if sealer == nil {
		return diag.New(place, "the plan was made for another cluster, or for a stack that has since been destroyed").WithHint("preview again, and review that")
	}
	return check(hold{Reviewed: reviewed, Sealer: sealer, Diff: func(c *plan.Change) string { return view.Diff(p, c) }})
}
