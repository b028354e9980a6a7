package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stowage-ci/stowage/e2e/lab"
)

// repeated writes a chart and a YAML unit that have count objects of each of their kinds.
func repeated(p *project, count int) {
	p.chart("many", "", `{{ range $i := until (int .Values.count) }}`,
		configMap("chart-{{ $i }}", `note: "{{ eq $i 0 | ternary $.Values.note "" }}"`), secret("chart-{{ $i }}", `password: "{{ randAlphaNum 16 }}"`),
		deployment("chart-{{ $i }}", "web:1", "replicas: 0", ""), `{{ end }}`)
	var plain []string
	for i := range count {
		plain = append(plain, service(fmt.Sprint("plain-", i), ""), configMap(fmt.Sprint("plain-", i), fmt.Sprintf(`note: "${{ %d == 0 && values.note || '' }}"`, i)))
	}
	p.write("plain.yaml", strings.Join(plain, "\n---\n"))
	p.stack(fmt.Sprintf("values: {note: first}\nunits:\n  chart: {chart: many, values: {count: %d, note: fixed}}\n  plain: {manifests: plain.yaml}", count))
}

func TestRequestsGrowWithKindsAndNotWithObjects(t *testing.T) {
	p := newProject(t)
	seen := p.record()
	type counts struct{ unchanged, previewOfOne, applyOfOne int }
	measure := func(objects int) (c counts) {
		repeated(p, objects)
		p.ok("apply")
		seen.take()

		equal(t, "an unchanged apply's changed", p.ok("apply").Changed, false)
		all, writes := seen.take()
		if c.unchanged = len(all); len(writes) > 0 || slices.ContainsFunc(all, func(r string) bool { return strings.Contains(r, "dryRun") }) {
			t.Fatalf("an unchanged apply wrote or dry-ran: %q", all)
		}
		p.ok("preview", "--values", "note: second").does("update ConfigMap/plain-0")
		all, _ = seen.take()
		c.previewOfOne = len(all)
		p.ok("apply", "--values", "note: second").does("update ConfigMap/plain-0")
		all, _ = seen.take()
		c.applyOfOne = len(all)
		return c
	}
	few, many := measure(30), measure(90)
	// A Deployment's status may move once more after it is ready, and then its kind is listed again.
	const slack = 2
	if many.unchanged > few.unchanged+slack || many.previewOfOne > few.previewOfOne+slack || many.applyOfOne > few.applyOfOne+slack || many.unchanged > 20 {
		t.Fatalf("150 objects took %+v requests, and 450 took %+v", few, many)
	}
}

func TestOtherObjectsInTheNamespaceAreNeverRead(t *testing.T) {
	p := newProject(t)
	repeated(p, 6)
	p.ok("apply")
	seen := p.record()
	p.ok("apply")
	p.ok("apply", "--values", "note: second")
	all, _ := seen.take()
	for _, request := range all {
		path, query, _ := strings.Cut(request, "?")
		_, resource, inNamespace := strings.Cut(path, "/namespaces/"+p.namespace+"/")
		isList := strings.HasPrefix(request, "GET ") && inNamespace && !strings.Contains(resource, "/")
		if isList && !strings.Contains(query, "labelSelector") && resource != "horizontalpodautoscalers" {
			t.Errorf("%s lists other people's objects", request)
		}
	}
}

func TestTheShortcutEqualsRefreshUnderRandomDrift(t *testing.T) {
	seeds, _ := strconv.Atoi(os.Getenv("STOWAGE_SEEDS"))
	for seed := range max(seeds, 2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			p := newProject(t)
			repeated(p, 5)
			p.ok("apply")
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			for round := range 4 {
				for range 1 + random.IntN(3) {
					driftAtRandom(p, random, round)
				}
				quick, full := p.ok("preview"), p.ok("preview", "--refresh")
				equal(t, "changed", quick.Changed, full.Changed)
				equal(t, "the number of objects", len(quick.objects()), len(full.objects()))
				for _, want := range full.objects() {
					got := quick.object(want.Kind + "/" + want.Name)
					equal(t, want.Title, fmt.Sprint(got.Action, got.Diff, got.Drift), fmt.Sprint(want.Action, want.Diff, want.Drift))
				}
				if random.IntN(2) == 0 {
					p.ok("apply")
					p.converged()
				}
			}
		})
	}
}

// driftAtRandom changes an object by hand, in a way that matters to the stack or in one that does not.
func driftAtRandom(p *project, random *rand.Rand, round int) {
	edits := []struct{ object, patch string }{
		{"ConfigMap/chart", `data: {note: edited}`},
		{"ConfigMap/plain", `data: {note: null}`},
		{"ConfigMap/plain", `data: {extra: theirs}`},
		{"ConfigMap/plain", `metadata: {labels: null}`},
		{"Secret/chart", `data: {password: ZWRpdGVk}`},
		{"Service/plain", `spec: {selector: {app: other}}`},
		{"Service/plain", fmt.Sprintf(`metadata: {annotations: {seen: "%d"}}`, round)},
		{"Deployment/chart", `spec: {template: {spec: {containers: [{name: main, image: "web:2"}]}}}`},
		{"Deployment/chart", `spec: {minReadySeconds: 1}`},
		{"Deployment/chart", `metadata: {labels: {team: other}}`},
		{"Deployment/chart", `metadata: {managedFields: [{}]}`},
		{"Deployment/chart", ""},
		{"Secret/chart", ""},
	}
	edit := edits[random.IntN(len(edits))]
	switch ref := fmt.Sprint(edit.object, "-", random.IntN(5)); {
	case p.find(ref) == nil:
	case edit.patch == "":
		p.remove(ref)
	default:
		p.edit(ref, edit.patch)
	}
}

func TestANewDefaultInACRDDefeatsTheShortcut(t *testing.T) {
	p := newProject(t)
	p.kubectlApply(widgetCRD(""))
	p.tool("kubectl", "wait", "--for=condition=Established", p.expand("crd/widgets.$NS.example.com"))
	p.manifests(widget("one", "size: 1"))
	p.ok("apply")
	equal(t, "the check", p.ok("preview").unit("app").Check, "unchanged since last apply")
	p.kubectlApply(widgetCRD("colour: {type: string, default: blue}"))
	equal(t, "the check", p.ok("preview").unit("app").Check, "server dry run")
}

func TestANewMutatingWebhookDefeatsTheShortcut(t *testing.T) {
	t.Parallel()
	// It would defeat the shortcut of every other test on a shared cluster too.
	p := projectOn(t, lab.Fresh(t, lab.Options{Local: true}))
	p.manifests(configMap("a", ""))
	p.ok("apply")
	equal(t, "the check", p.ok("preview").unit("app").Check, "unchanged since last apply")
	p.kubectlApply(`
		apiVersion: admissionregistration.k8s.io/v1
		kind: MutatingWebhookConfiguration
		metadata: {name: defaults}
		webhooks:
		  - name: defaults.example.com
		    clientConfig: {url: "https://127.0.0.1:1/"}
		    rules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [configmaps]}]
		    objectSelector: {matchLabels: {defaults: wanted}}
		    admissionReviewVersions: [v1]
		    sideEffects: None`)
	equal(t, "the check", p.ok("preview").unit("app").Check, "server dry run")
}
