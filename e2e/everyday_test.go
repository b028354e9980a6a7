package e2e

import (
	"os/exec"
	"runtime"
	"testing"
)

func TestValidateFindsEveryProblemAndAsksNoCluster(t *testing.T) {
	p := newProject(t)
	seen := p.record()
	p.chart("chart", "", configMap("chart", `tag: '{{ required "a tag" .Values.tag }}'`))
	p.write("app.yaml", deployment("web", "web:${{ steps.build.outputs.tag }}", "", ""))
	p.stack(`units: {app: {manifests: app.yaml}, chart: {chart: chart, values: {tag: "${{ secrets.TAG }}"}}}`)
	p.run("validate").exits(0).says("is valid")
	all, _ := seen.take()
	equal(t, "the number of requests", len(all), 0)

	delete(p.env, "KUBECONFIG")
	p.write("app.yaml", deployment("web", "web:1", "replica: 1", ""))
	p.stack("units: {app: {manifests: app.yaml}, chart: {chart: chart}}")
	p.run("validate").exits(1).says("app.yaml:1", "replica", "a tag")
	p.stack("units:\n  app: {manifests: app.yaml, need: [chart]}\n  chart: {chart: missing}")
	p.run("validate").exits(1).says("stowage.yaml:3", "did you mean needs", "stowage.yaml:4", "missing does not exist")
}

func TestHelpVersionAndCompletionsNeedNoStack(t *testing.T) {
	p := newProject(t)
	p.run("version").exits(0).says("stowage ")
	p.run("preview", "--help").exits(0).says("Examples:", "stowage preview")
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		p.run("completion", shell).exits(0).says("__complete")
	}
	p.run("__complete", "pre").exits(0).says("preview")
	p.run("__complete", "preview", "--output", "").exits(0).says("markdown")
}

func TestDiffsAreColouredOnATerminalUnlessNoColorIsSet(t *testing.T) {
	script, err := exec.LookPath("script")
	if err != nil || runtime.GOOS != "linux" {
		t.Skip("the terminal comes from util-linux's script")
	}
	p := newProject(t)
	p.manifests(configMap("app", "a: b"))
	onTerminal := func() *outcome {
		run := p.command(script, "--quiet", "--return", "--command", "'"+binary+"' preview", "/dev/null")
		must(t, run.Start())
		return run.wait().exits(0).says("ConfigMap/app")
	}
	const escape = "\x1b["
	p.run("preview").exits(0).neverSays(escape)
	onTerminal().says(escape)
	p.env["NO_COLOR"] = "1"
	onTerminal().neverSays(escape)
}
