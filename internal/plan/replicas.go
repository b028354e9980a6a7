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
	return p.autoscalers.get(namespace, func() (autoscalers, error) {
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
	live, err := p.autoscalersIn(ctx, c.ID.Namespace)
	if err != nil {
		return err
	}
	scales := func(scaler object.Object) bool {
		target := scaler.Map("spec", "scaleTargetRef")
		kind := target.Text("kind")
		return target.Text("name") == c.ID.Name && (kind == c.ID.Kind || kind == "" && c.ID.Kind == "Deployment")
	}
	_, declared := c.Body.At(replicas)
	// Without the right to list autoscalers, the signs of one have to do.
	likely := live.denied && (!declared || fields.Owner(c.Live, replicas, c.Stamp.Manager()) == "kube-controller-manager")
	if likely || slices.ContainsFunc(live.all, scales) || slices.ContainsFunc(p.wantedScalers(c.ID.Namespace), scales) {
		c.Carry = append(slices.Clip(c.Carry), replicas)
	}
	return nil
}

func (p *Plan) wantedScalers(namespace string) []object.Object {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.scalers[namespace]
}
