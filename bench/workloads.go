package main

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

//go:embed all:charts
var charts embed.FS

const objectsPerService = 5

// A workload is the releases that every tool deploys, each into a namespace of its name. Needs come first.
type workload struct {
	name     string
	releases []release
}

type release struct {
	name, chart string
	// values is YAML. The one change of a workload is a new text in place of $MESSAGE.
	values string
	needs  []string
}

func (r release) valuesFile() string {
	return r.name + "-values.yaml"
}

func chooseWorkloads(s settings) (workloads []workload, notes []string, err error) {
	for _, name := range s.workloads {
		var releases []release
		switch {
		case name == "app":
			releases = []release{{name: name, chart: "./charts/app", values: "message: $MESSAGE"}}
		case name == "wide":
			values := fmt.Sprintf("{services: %d, message: $MESSAGE}", s.objects/objectsPerService)
			releases = []release{{name: name, chart: "./charts/wide", values: values}}
			notes = append(notes, fmt.Sprintf("wide has %d objects.", s.objects-s.objects%objectsPerService))
		case s.corpus == "":
			notes = append(notes, "platform is absent: STOWAGE_CORPUS does not name a folder of public charts.")
			continue
		default:
			if releases, err = platform(s.corpus); err != nil {
				return nil, nil, err
			}
		}
		workloads = append(workloads, workload{name, releases})
	}
	return workloads, notes, nil
}

// platform is eight public charts. Simulated pods run nothing, so the values switch off whatever would wait for a
// webhook, an operator or a volume.
func platform(corpus string) ([]release, error) {
	const nowhere = "{namespaceSelector: {matchLabels: {bench: no-namespace}}}"
	certificates := []string{"cert-manager"}
	releases := []release{
		{name: "cert-manager", values: "{crds: {enabled: true}, webhook: {" +
			"mutatingWebhookConfiguration: " + nowhere + ", validatingWebhookConfiguration: " + nowhere + "}}"},
		{name: "kube-prometheus-stack", values: "{alertmanager: {enabled: false}, prometheus: {enabled: false}}"},
		{name: "nginx", values: "{}"},
		{name: "postgresql", values: "{primary: {persistence: {enabled: false}}}"},
		{name: "aws-load-balancer-controller", needs: certificates, values: "{clusterName: bench, keepTLSSecret: true, " +
			"enableServiceMutatorWebhook: false, webhookConfig: {disableIngressValidation: true}}"},
		{name: "external-secrets", needs: certificates, values: "{installCRDs: false, webhook: {failurePolicy: Ignore}}"},
		{name: "ingress-nginx", needs: certificates, values: "{controller: {admissionWebhooks: {failurePolicy: Ignore}}}"},
		{name: "podinfo", needs: []string{"ingress-nginx", "postgresql"}, values: "{ui: {message: $MESSAGE}}"},
	}
	for i, r := range releases {
		pattern, err := filepath.Abs(filepath.Join(corpus, "charts", r.name+"-*.tgz"))
		if err != nil {
			return nil, err
		}
		found, _ := filepath.Glob(pattern)
		if len(found) != 1 {
			return nil, fmt.Errorf("platform needs exactly one %s, and there are %d", pattern, len(found))
		}
		releases[i].chart = found[0]
	}
	return releases, nil
}

func (w workload) writeValues(dir, message string) error {
	for _, r := range w.releases {
		values := strings.ReplaceAll(r.values, "$MESSAGE", message)
		if err := os.WriteFile(filepath.Join(dir, r.valuesFile()), []byte(values+"\n"), 0o644); err != nil {
			return err
		}
	}
	return nil
}
