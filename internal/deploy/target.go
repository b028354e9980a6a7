package deploy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stowage-ci/stowage/internal/cluster"
	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/plan"
	"github.com/stowage-ci/stowage/internal/result"
	"github.com/stowage-ci/stowage/internal/stack"
	"github.com/stowage-ci/stowage/internal/value"
)

// target is the run on one cluster.
type target struct {
	*stack.Cluster
	// selected says that the run covers the cluster. Another is only read, if the run needs its outputs.
	selected bool

	connection stack.Connection
	// client is nil where there is no cluster to reach.
	client *cluster.Client
	home   string
	// uid is that of kube-system, which tells one cluster from another. It is empty where the role may not read it.
	uid func() string

	// planned makes the first plan, once.
	planned func() error
	plan    atomic.Pointer[plan.Plan]

	status result.Status
	reason string
	took   time.Duration
}

func (s *session) selected() []*target {
	return slices.DeleteFunc(slices.Clone(s.targets), func(t *target) bool { return !t.selected })
}

func (s *session) target(name string) *target {
	return s.targets[slices.IndexFunc(s.targets, func(t *target) bool { return t.Name == name })]
}

// eachTarget does something on the clusters side by side. Those on which it fails are marked so.
func eachTarget(targets []*target, do func(*target) error) error {
	problems := make([]error, len(targets))
	var all sync.WaitGroup
	for i, t := range targets {
		all.Go(func() {
			started := time.Now()
			if problems[i] = diag.Within(diag.Place{Cluster: t.Name}, do(t)); problems[i] != nil {
				t.status = result.Failed
			}
			t.took += time.Since(started)
		})
	}
	all.Wait()
	return errors.Join(problems...)
}

// planAll plans every cluster before any is written to. No request is sent until every kubeconfig has been read.
func (s *session) planAll(ctx context.Context) error {
	for _, c := range s.stack.Clusters {
		t := &target{Cluster: c, selected: len(s.Options.Clusters) == 0 || slices.Contains(s.Options.Clusters, c.Name)}
		t.planned = sync.OnceValue(func() error { return s.makePlan(ctx, t) })
		s.targets = append(s.targets, t)
	}
	if err := eachTarget(s.selected(), func(t *target) error { return s.connect(ctx, t, nil) }); err != nil {
		return err
	}
	if err := eachTarget(s.selected(), func(t *target) error { return t.planned() }); err != nil {
		return err
	}
	return s.checkDistinct()
}

// connect reads a cluster's kubeconfig, and sends nothing.
func (s *session) connect(ctx context.Context, t *target, outputs stack.Outputs) error {
	connection, err := t.Connection(outputs)
	t.connection, t.home, t.uid = connection, cmp.Or(connection.Namespace, "default"), func() string { return "" }
	if err != nil && !s.offline {
		return err
	}
	if err == nil && len(connection.WaitsOn) == 0 {
		t.client, err = cluster.Connect(cluster.Target{
			Kubeconfig: connection.Kubeconfig, Context: connection.Context, Audience: connection.Audience, Dir: connection.Dir,
			UserAgent: s.userAgent(), Getenv: s.Getenv,
			OnSecret:  func(text string) { s.censor.Secret(text); s.OnSecret(text) },
			OnWarning: func(text string) { s.warn(diag.New(diag.Place{Cluster: t.Name}, "the server warns: %s", text)) },
		})
	}
	if t.client != nil {
		t.home = cmp.Or(connection.Namespace, t.client.Namespace, t.home)
	}
	if s.offline {
		// The kubeconfig is only good for its namespace here, so it need not be there.
		t.client = nil
		return nil
	}
	if client := t.client; client != nil {
		t.uid = sync.OnceValue(func() string {
			namespace, _ := client.Get(ctx, cluster.Namespaces, "", "kube-system")
			return namespace.UID()
		})
	}
	return diag.Within(connection.Place, err)
}

func (s *session) makePlan(ctx context.Context, t *target) error {
	if !t.selected || len(t.connection.WaitsOn)+len(t.connection.NamespaceWaitsOn) > 0 && len(t.Reads) > 0 {
		if err := s.connect(ctx, t, s.outputsFor(t)); err != nil {
			return err
		}
	}
	if !t.selected && t.client != nil && slices.ContainsFunc(s.selected(), func(other *target) bool { return other.client != nil && other.sharesServer(t) }) {
		return diag.New(t.Place, "the run has no kubeconfig of this cluster's own")
	}
	if len(s.selected()) > 1 || s.Options.ResultFile != "" || s.Reviewed != nil {
		go t.uid()
	}
	config := plan.Config{
		Purpose: s.purpose, Stack: s.stack, Cluster: t.Cluster, Client: t.client, Home: t.home, Namespace: t.home,
		Fetcher: s.fetcher, Censor: s.censor, Others: s.outputsFor(t), Refresh: s.Options.Refresh, Bodies: s.Reviewed != nil, Version: s.Version,
	}
	if len(t.connection.NamespaceWaitsOn) > 0 {
		config.Home = ""
	}
	switch {
	case !t.selected:
		config.Purpose, config.Selected = plan.Preview, func(string) bool { return false }
	case len(s.Options.Units) > 0:
		config.Selected = func(unit string) bool { return slices.Contains(s.Options.Units, unit) }
	}
	p, err := plan.Build(ctx, config)
	t.plan.Store(p)
	return errors.Join(s.checkRepository(p), err)
}

// outputsFor gives a cluster the outputs of those that it reads, once they are planned.
func (s *session) outputsFor(reader *target) stack.Outputs {
	return func(clusterName, unit string) *value.Value {
		if !slices.Contains(reader.Reads, clusterName) {
			return nil
		}
		t := s.target(clusterName)
		if err := t.planned(); err != nil {
			if !t.selected {
				s.warn(diag.New(diag.Place{Cluster: t.Name}, "its outputs cannot be read: %w", err))
			}
			return nil
		}
		return t.outputs(unit)
	}
}

// outputs names the unknown ones as other clusters, and the stack's outputs, refer to them.
func (t *target) outputs(unit string) *value.Value {
	p := t.plan.Load()
	if p == nil || p.Outputs(t.Name, unit) == nil {
		return nil
	}
	outputs := value.NewMap()
	for _, e := range p.Outputs(t.Name, unit).Entries {
		if e.Value.Kind == value.Unknown && t.Name != "default" {
			e.Value = value.NewUnknown("clusters." + t.Name + ".units." + unit + ".outputs." + e.Key.Text)
		}
		outputs.Entries = append(outputs.Entries, e)
	}
	return outputs
}

func (t *target) sharesServer(other *target) bool {
	return t.client.Server == other.client.Server && t.home == other.home
}

// checkDistinct refuses two targets that would share one record, and so undo each other.
func (s *session) checkDistinct() error {
	reached := slices.DeleteFunc(s.selected(), func(t *target) bool { return t.client == nil })
	for i, t := range reached {
		for _, other := range reached[:i] {
			if t.sharesServer(other) || t.home == other.home && t.uid() != "" && t.uid() == other.uid() {
				return diag.New(t.Place, "the clusters %s and %s are the same cluster (%s) and namespace", other.Name, t.Name, t.client.Server).
					WithHint("check their kubeconfigs and contexts, or give each a namespace of its own")
			}
		}
	}
	return nil
}

func (t *target) identity() string {
	switch {
	case t.client != nil:
		return "context " + t.client.Context + ", " + t.client.Server
	case len(t.connection.WaitsOn) > 0:
		return value.KnownAfterApply(t.connection.WaitsOn)
	}
	return ""
}

func (t *target) notes() (notes []string) {
	p := t.plan.Load()
	switch {
	case len(t.connection.WaitsOn) > 0:
		notes = append(notes, "the cluster cannot be reached until "+strings.Join(t.connection.WaitsOn, " and ")+" is known, so everything shows as new")
	case len(t.connection.NamespaceWaitsOn) > 0:
		notes = append(notes, "the stack's record cannot be found until "+strings.Join(t.connection.NamespaceWaitsOn, " and ")+" is known, so no deletion is shown")
	case p != nil && p.Stored.Unreadable:
		notes = append(notes, "the role may not read the stack's record, so no deletion and no old value is shown")
	case p != nil && p.Stored.Holder != "" && p.Purpose == plan.Preview:
		notes = append(notes, "the stack is being applied by "+p.Stored.Holder)
	}
	return notes
}
