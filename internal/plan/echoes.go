package plan

import (
	"context"
	"sync"
	"time"

	"github.com/stowage-ci/stowage/internal/censor"
	"github.com/stowage-ci/stowage/internal/cluster"
	"github.com/stowage-ci/stowage/internal/object"
)

// LearnSecretsOf tells the censor the data of the Secrets that a workload's pods read, before their logs are printed.
// Those Secrets need not be the stack's. It reads what it can within a second, whether or not ctx has ended.
func (p *Plan) LearnSecretsOf(ctx context.Context, workload object.Object) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	var reads sync.WaitGroup
	for name := range secretsOf(workload.PodTemplate().Map("spec")) {
		reads.Go(func() {
			if secret, _ := p.Client.Get(ctx, cluster.Secrets, workload.ID().Namespace, name); secret != nil {
				p.Censor.Objects([]censor.Masked{{Body: workload}, {Body: secret}})
			}
		})
	}
	reads.Wait()
}

func secretsOf(pod object.Object) map[string]bool {
	names := map[string]bool{}
	for _, container := range append(pod.Maps("initContainers"), pod.Maps("containers")...) {
		for _, variable := range container.Maps("env") {
			names[variable.Text("valueFrom", "secretKeyRef", "name")] = true
		}
		for _, source := range container.Maps("envFrom") {
			names[source.Text("secretRef", "name")] = true
		}
	}
	for _, volume := range pod.Maps("volumes") {
		names[volume.Text("secret", "secretName")] = true
		for _, source := range volume.Maps("projected", "sources") {
			names[source.Text("secret", "name")] = true
		}
	}
	delete(names, "")
	return names
}
