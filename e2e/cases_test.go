package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/stowage-ci/stowage/e2e/lab"
)

// The stacks install webhooks and CRDs under fixed names, so they take turns on clusters of their own.
func TestTheFiveStoriesPreviewAndApplyThroughTheAction(t *testing.T) {
	cases := corpus(t, "..", "cases")
	if _, err := os.Stat(cases); err != nil {
		t.Skip("there is no folder of example stacks beside STOWAGE_CORPUS")
	}
	t.Parallel()
	east, west := lab.Fresh(t, lab.Options{}), lab.Fresh(t, lab.Options{})
	config, err := clientcmd.LoadFromFile(lab.Merged(t, east, west))
	must(t, err)
	config.Contexts["east"], config.Contexts["west"] = config.Contexts[east.Name], config.Contexts[west.Name]
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, clientcmd.WriteToFile(*config, kubeconfig))

	for _, story := range []struct {
		name, context string
		// Each is an object, a path in it and its value.
		fields [][3]string
	}{
		{"2-any-field", "east", [][3]string{
			{"Deployment/any-field/web", "spec.template.metadata.labels.version", "1.10"}, {"ConfigMap/any-field/from-a-step", "data.made-by", "infra"},
		}},
		{"4-many-clusters", "east", [][3]string{{"Deployment/app/app-podinfo", "spec.template.spec.containers[0].env[name=PODINFO_UI_MESSAGE].value", "east in us-east-1"}}},
		{"1-needs", "east", [][3]string{{"SecretStore.external-secrets.io/shop/aws", "spec.provider.aws.region", "eu-west-1"}}},
		{"5-any-depth", "west", [][3]string{{
			"Deployment/cert-manager/cert-manager-cainjector", "spec.template.spec.containers[0].image",
			"012345678901.dkr.ecr.eu-west-1.amazonaws.com/cert-manager/cainjector:1.10",
		}}},
		{"3-chart-outputs", "west", [][3]string{{"Deployment/app/app-podinfo", "spec.template.spec.containers[0].env[name=PODINFO_UI_MESSAGE].value", "reach me at 127.0.0.80"}}},
	} {
		t.Run(story.name, func(t *testing.T) {
			w := workflowOf(projectOn(t, map[string]*lab.Cluster{"east": east, "west": west}[story.context]))
			w.env["KUBECONFIG"] = kubeconfig
			run := func(steps string, inputs ...string) actionStep {
				return w.step(0, append(inputs, "file="+filepath.Join(cases, story.name, "stowage.yaml"), "steps="+filepath.Join(cases, steps), "context="+story.context)...)
			}
			run("steps-on-a-pull-request.json", "result-file=plan.json")
			contains(t, w.comment(7), "to create")
			run("steps.json", "command=apply", "plan=plan.json")
			contains(t, w.comment(7), "Applied")
			for _, field := range story.fields {
				equal[any](t, field[1], w.field(field[0], field[1]), field[2])
			}
			equal(t, "changed", run("steps.json").output("changed"), "false")
			run("steps-on-a-pull-request.json", "result-file=plan.json")
			equal(t, "changed", run("steps.json", "command=apply", "plan=plan.json").output("changed"), "false")
			run("steps-on-a-pull-request.json", "command=destroy")
		})
	}
}
