package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/stowage-ci/stowage/internal/action"
	"github.com/stowage-ci/stowage/internal/deploy"
	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/options"
	"github.com/stowage-ci/stowage/internal/report"
	"github.com/stowage-ci/stowage/internal/result"
)

// A runner sends its next signal 7.5 seconds after the first, and then kills. These are the times after a cancel at
// which the deployment is given up on, and at which the comment is.
const (
	deployGrace  = 6300 * time.Millisecond
	commentGrace = 6800 * time.Millisecond
)

// job is one run of one command.
type job struct {
	*app
	command string
	options options.Options
	// isAction says that standard output is the step's log, and feeds no program.
	isAction bool
	// step is nil outside a workflow.
	step *action.Step
}

// run returns the exit status. Invalid is what is wrong with the options, which is reported like any other failure.
func (j *job) run(ctx context.Context, invalid error) int {
	late, stop := outliving(ctx, commentGrace)
	defer stop()
	if j.isAction || action.OnRunner(j.getenv) {
		config := action.Config{Command: j.command, Version: j.version, Options: j.options, Getenv: j.getenv, Commands: j.Err}
		if j.isAction {
			config.Commands = j.Out
		}
		config.Options.Token = cmp.Or(j.options.Token, j.getenv("GITHUB_TOKEN"))
		j.step = action.Begin(late, config)
	}
	var outcome *deploy.Outcome
	err := invalid
	if err == nil {
		outcome, err = j.perform(ctx)
	}
	if err != nil {
		outcome = outcomeOf(result.Result{Command: j.command, OnlyClusters: j.options.Clusters, OnlyUnits: j.options.Units})
		fail(outcome, err)
	}
	j.deliver(late, outcome)

	switch r := outcome.Log; {
	case r.Failed:
		return exitFailure
	case r.Changed && j.options.DetailedExitCode && (r.Command == "preview" || r.Command == "status"):
		return exitChanges
	default:
		return exitSuccess
	}
}

// outliving returns a context that ends some time after ctx does.
func outliving(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return late, func() {
		unwatch()
		cancel()
	}
}

func (j *job) perform(ctx context.Context) (*deploy.Outcome, error) {
	if j.command != "report" {
		return j.runOnStack(ctx)
	}
	legs, err := report.ReadAll(j.options.Results)
	if err != nil {
		return nil, err
	}
	merged, err := report.Merge(legs, j.options.Clusters)
	if err != nil {
		return nil, err
	}
	return outcomeOf(*merged), nil
}

func (j *job) runOnStack(ctx context.Context) (_ *deploy.Outcome, err error) {
	progress := report.NewProgress(j.log(), j.isTerminal(j.Err) && j.getenv("TERM") != "dumb")
	defer progress.Close()
	request := deploy.Request{Command: j.command, Options: j.options, Version: j.version, Getenv: j.getenv, Progress: progress.Event}
	request.Saved = j.options.ResultFile != "" || j.step != nil
	if j.command == "apply" && j.options.Plan != "" {
		if request.Reviewed, err = report.Read(j.options.Plan); err != nil {
			return nil, err
		}
	}
	if j.step != nil {
		request.OnSecret = j.step.Mask
	} else if !j.options.Yes && j.isTerminal(j.In) && j.isTerminal(j.Err) {
		request.Confirm = func(r *result.Result) (agreed bool) {
			progress.Aside(func() { agreed = j.confirm(ctx, r) })
			return agreed
		}
	}

	// Not all work can be interrupted, a template's for one, and the outputs are due whatever it does.
	late, stop := outliving(ctx, deployGrace)
	defer stop()
	done := make(chan *deploy.Outcome, 1)
	go func() { done <- j.deploy(ctx, request) }()
	select {
	case outcome := <-done:
		return outcome, nil
	case <-late.Done():
		return nil, errors.New("the run was interrupted, and did not stop in time; the next run recovers by itself")
	}
}

// log is standard error, for text that the user's files or cluster had a hand in.
func (j *job) log() io.Writer {
	if j.step != nil {
		return action.Defuse(j.Err)
	}
	return j.Err
}

func (j *job) confirm(ctx context.Context, r *result.Result) bool {
	write(j.Err, report.Text(r, j.coloured(j.Err))+"\nDestroy the stack? Only \"yes\" goes on: ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(j.In).ReadString('\n')
		answer <- line
	}()
	select {
	case line := <-answer:
		return strings.EqualFold(strings.TrimSpace(line), "yes")
	case <-ctx.Done():
		write(j.Err, "\n")
		return false
	}
}

func outcomeOf(r result.Result) *deploy.Outcome {
	forLog := r
	return &deploy.Outcome{Log: &forLog, Comment: &r}
}

// fail adds problems that arose outside the deployment. They know nothing of the stack's values, so need no redaction.
func fail(outcome *deploy.Outcome, err error) {
	if err == nil {
		return
	}
	for _, r := range []*result.Result{outcome.Log, outcome.Comment} {
		r.Failed, r.Errors = true, slices.Concat(r.Errors, diag.List(err))
	}
}
