package plan

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/stowage-ci/stowage/internal/cluster"
	"github.com/stowage-ci/stowage/internal/fields"
	"github.com/stowage-ci/stowage/internal/object"
)

var replicas = object.Keys("spec", "replicas")

// autoscalers are the live ones of a namespace.
type autoscalers struct {
	all    []object.Object
	denied bool
}

func (p *Plan) autoscalersIn(ctx context.Context, namespace string) (autoscalers, error) {
	return p.autoscalers.Get(namespace, func() (autoscalers, error) {
		all, _, err := p.Client.List(ctx, cluster.Autoscalers, namespace, cluster.ListOptions{})
		if apierrors.IsForbidden(err) {
			return autoscalers{denied: true}, nil
		}
		return autoscalers{all: all}, err
	})
}

// leaveReplicas leaves a replica count to its autoscaler, be that in the cluster or arriving in this run.
func (p *Plan) leaveReplicas(ctx context.Context, c *Change) error {
	if _, scalable := c.Live.At(replicas); !scalable || c.ID.Namespace == "" {
		return nil
	}
	_, declared := c.Body.At(replicas)
	if !declared && !fields.Deployed(c.Live, replicas) {
		return nil
	}
	live, err := p.autoscalersIn(ctx, c.ID.Namespace)
	if err != nil {
		return err
	}
	scales := func(scaler object.Object) bool {
		target := scaler.Map("spec", "scaleTargetRef")
		kind := target.Text("kind")
		return target.Text("name") == c.ID.Name && (kind == c.ID.Kind || kind == "" && c.ID.Kind == "Deployment")
	}
	stillScales := func(scaler object.Object) bool { return scales(scaler) && !p.rewritesOrDrops(scaler.ID()) }
	// A workload's count would fall to one, and its autoscaler may come from a later unit, run or stack.
	handedOver := !declared && (c.ID.Group == "apps" || live.denied)
	// Without the right to list autoscalers, the signs of one have to do.
	likely := live.denied && fields.Owner(c.Live, replicas, c.Stamp.Manager()) == "kube-controller-manager"
	if handedOver || likely || slices.ContainsFunc(live.all, stillScales) || slices.ContainsFunc(p.wantedScalers(c.ID.Namespace), scales) {
		c.Carry = append(slices.Clip(c.Carry), replicas)
	}
	return nil
}

// rewritesOrDrops reports whether it is this run's plan, and not the live object, that says what an autoscaler will scale.
func (p *Plan) rewritesOrDrops(id object.ID) bool {
	e := p.entries[id]
	if e == nil || e.Kept || !p.selects(e.Unit) {
		return false
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if c := p.wanted[id]; c != nil {
		return c.Want != nil && len(c.Want.Unknown()) == 0
	}
	// A unit that has yet to be rendered in full may still want it.
	return !slices.ContainsFunc(p.Units, func(u *Unit) bool {
		return len(u.WaitsOn) > 0 || u.Deferred != "" || len(u.Reads) > 0 && len(u.Changes) == 0
	})
}

func (c *Change) carriesReplicas() bool {
	return slices.ContainsFunc(c.Carry, func(path object.Path) bool { return slices.Equal(path, replicas) })
}

// keepReplicasOnRenewal starts an object's replacement at the present count, where that is not the stack's to set.
func (c *Change) keepReplicasOnRenewal() {
	_, declared := c.Body.At(replicas)
	if count, exists := c.Live.At(replicas); exists && (c.carriesReplicas() || !declared && c.ID.Group == "apps") {
		c.Body = c.Body.With(replicas, count)
	}
}

// overridesReplicas reports whether the live count prevails over one that the stack gives.
func (c *Change) overridesReplicas() bool {
	if c.Want == nil || !c.carriesReplicas() {
		return false
	}
	wanted, declared := c.Want.Body.At(replicas)
	live, exists := c.Live.At(replicas)
	return declared && exists && !object.Equal(wanted, live)
}

func (p *Plan) wantedScalers(namespace string) []object.Object {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.scalers[namespace]
}
