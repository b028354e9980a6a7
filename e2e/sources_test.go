package e2e

import (
	"encoding/base64"
	"io"
	"io/fs"
	"log"
	"maps"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
)

const (
	sourcePassword = "source-marker-password"
	sourceSecrets  = "TOKEN: " + sourcePassword
)

// publisher is a chart repository at /charts, an OCI registry, and a git repository at /git/org/infra, on one host that
// admits only ada. Helm and git fill them.
type publisher struct {
	*project
	url, host string
	// open is the registry's host for pushing, which takes no login.
	open     string
	requests atomic.Int64
}

func newPublisher(t *testing.T, user *project) *publisher {
	t.Helper()
	git, err := exec.LookPath("git")
	if err != nil {
		t.Skip("the git server needs git")
	}
	s := &publisher{project: &project{t: t, cluster: user.cluster, namespace: user.namespace, dir: t.TempDir(), env: maps.Clone(user.env)}}
	s.env["HOME"] = t.TempDir()
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	routes := http.NewServeMux()
	routes.Handle("/", http.FileServer(http.Dir(s.dir)))
	routes.Handle("/v2/", images)
	routes.Handle("/git/", &cgi.Handler{Path: git, Args: []string{"http-backend"}, Stderr: io.Discard, Env: []string{"GIT_PROJECT_ROOT=" + s.dir, "GIT_HTTP_EXPORT_ALL=1"}})
	s.url = serveSource(t, func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		if name, password, _ := r.BasicAuth(); name != "ada" || password != sourcePassword {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, password, http.StatusUnauthorized)
			return
		}
		routes.ServeHTTP(w, r)
	})
	s.host, s.open = strings.TrimPrefix(s.url, "http://"), strings.TrimPrefix(serveSource(t, images.ServeHTTP), "http://")
	// Stowage must need no program of theirs.
	user.env["PATH"] = ""
	return s
}

func serveSource(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// publish releases a chart whose one ConfigMap has the text, to the repository and the registry.
func (s *publisher) publish(name, version, text string) {
	s.t.Helper()
	s.chart(name, "", configMap(`"{{ .Release.Name }}-{{ .Chart.Name }}"`, "text: "+text))
	s.tool("helm4", "package", name, "--version", version, "--destination", "charts")
	s.tool("helm4", "repo", "index", "charts")
	s.tool("helm4", "push", "--plain-http", "charts/"+name+"-"+version+".tgz", "oci://"+s.open+"/oci")
}

// commit moves the tag v1 to a commit with a chart and a Kustomize base that have the text.
func (s *publisher) commit(text string) {
	s.t.Helper()
	const repo = "git/org/infra/"
	s.write(repo+"chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0")
	s.write(repo+"chart/templates/all.yaml", configMap("git-chart", "text: "+text))
	s.write(repo+"base/kustomization.yaml", "resources: [../common]")
	s.write(repo+"common/kustomization.yaml", "resources: [map.yaml]")
	s.write(repo+"common/map.yaml", configMap("base", "text: "+text+`, foreign: "${{ secrets.TOKEN }}"`))
	for _, command := range []string{"init", "add --all", "commit --message=change", "tag --force v1"} {
		run := s.command("git", strings.Fields("-C "+repo+" -c user.name=Ada -c user.email=ada@example.com "+command)...)
		if err := run.Run(); err != nil {
			s.t.Fatalf("git %s: %v\n%s", command, err, run.stderr.String())
		}
	}
}

func (s *publisher) credentials() string {
	return "credentials: {'" + s.host + `': {username: ada, password: "${{ secrets.TOKEN }}"}}` + "\n"
}

// everyRemoteSource writes a stack that takes one ConfigMap from each kind of remote source, and returns their names.
func everyRemoteSource(p *project, s *publisher) []string {
	s.publish("db", "1.0.0", "reviewed")
	s.commit("reviewed")
	s.write("files/map.yaml", configMap("file", "text: reviewed"))
	p.chart("app", "", configMap("app", ""))
	p.write("app/Chart.yaml", `
		{apiVersion: v2, name: app, version: 1.0.0, dependencies: [
		  {name: db, version: ^1, repository: "`+s.url+`/charts"},
		  {name: db, version: ^1, repository: "oci://`+s.host+`/oci", alias: second}]}`)
	p.write("overlay/kustomization.yaml", "namePrefix: prod-\nresources: ['"+s.url+"/git/org/infra//base?ref=v1']")
	p.stack(s.credentials() + `
		units:
		  repo: {chart: db, repo: "` + s.url + `/charts", version: ^1}
		  oci: {chart: "oci://` + s.host + `/oci/db", version: ^1}
		  url: {chart: "` + s.url + `/charts/db-1.0.0.tgz"}
		  git: {chart: "git+` + s.url + `/git/org/infra//chart?ref=v1"}
		  file: {manifests: "` + s.url + `/files/map.yaml"}
		  overlay: {kustomize: overlay}
		  app: {chart: app}`)
	return []string{"repo-db", "oci-db", "url-db", "git-chart", "file", "prod-base", "app-db", "app-second"}
}

// filesIn returns the name and content of everything below dir.
func filesIn(t *testing.T, dir string) string {
	t.Helper()
	var all strings.Builder
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // A folder has only its name.
		all.WriteString(path + "\n" + string(data))
		return err
	}))
	return all.String()
}

func TestPrivateRemoteSourcesDeployAndLeaveTheCheckoutAlone(t *testing.T) {
	p := newProject(t)
	s := newPublisher(t, p)
	names := everyRemoteSource(p, s)
	checkout := filesIn(t, p.dir)

	p.fails("apply", "--secrets", "TOKEN: a-wrong-password").says("401", "credentials").neverSays("a-wrong-password")
	p.ok("apply", "--secrets", sourceSecrets).neverSays(sourcePassword)
	for _, name := range names {
		equal(t, name, p.field("ConfigMap/"+name, "data.text"), "reviewed")
	}
	equal(t, "an expression in a remote base", p.field("ConfigMap/prod-base", "data.foreign"), "${{ secrets.TOKEN }}")
	equal(t, "the checkout", filesIn(t, p.dir), checkout)
	lacks(t, filesIn(t, p.env["HOME"]), sourcePassword)

	p.env["DOCKER_CONFIG"] = s.dir
	s.write("config.json", `{"auths": {"`+s.host+`": {"auth": "`+base64.StdEncoding.EncodeToString([]byte("ada:"+sourcePassword))+`"}}}`)
	p.converged("--secrets", "TOKEN: ''", "--cache-dir", t.TempDir())
}

func TestWithALockFileWhatWasReviewedIsWhatIsApplied(t *testing.T) {
	p := newProject(t)
	s := newPublisher(t, p)
	names := everyRemoteSource(p, s)
	warm := []string{"--secrets", sourceSecrets}
	cold := func() []string { return []string{"--secrets", sourceSecrets, "--cache-dir", t.TempDir()} }
	p.run("lock", warm[0], warm[1]).exits(0).says("stowage.lock")
	pins := p.read("stowage.lock")
	lacks(t, pins, sourcePassword)

	p.run("lock").exits(0).says("may not be pinned")
	equal(t, "the lock file after a run without the secrets", p.read("stowage.lock"), pins)

	s.publish("db", "1.1.0", "newer")
	p.ok("apply", cold()...)
	for _, name := range names {
		equal(t, name, p.field("ConfigMap/"+name, "data.text"), "reviewed")
	}

	s.publish("db", "1.0.0", "swapped")
	s.commit("swapped")
	s.write("files/map.yaml", configMap("file", "text: swapped"))
	refused := map[string]bool{}
	for _, problem := range p.fails("preview", cold()...).Errors {
		contains(t, problem.Error(), "has changed since it was locked", "stowage lock")
		refused[problem.Unit] = true
	}
	equal(t, "the number of units refused", len(refused), 7)
	p.fails("apply", cold()...).neverSays("swapped")
	for _, name := range names {
		equal(t, name, p.field("ConfigMap/"+name, "data.text"), "reviewed")
	}

	s.requests.Store(0)
	equal(t, "changed", p.ok("preview", warm...).Changed, false)
	equal(t, "requests to the sources with a warm cache", s.requests.Load(), 0)

	p.run("lock", warm[0], warm[1]).exits(0)
	p.ok("apply", warm...)
	equal(t, "the repository's chart", p.field("ConfigMap/repo-db", "data.text"), "newer")
	equal(t, "the base", p.field("ConfigMap/prod-base", "data.text"), "swapped")
}

func TestASecretInAURLReachesNoLockFileOrMessageAndMayBeRotated(t *testing.T) {
	p := newProject(t)
	url := serveSource(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.String(), "revoked") {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, configMap(strings.TrimSuffix(filepath.Base(r.URL.Path), ".yaml"), ""))
	})
	p.write("overlay/kustomization.yaml", "resources: ['"+url+"/${{ secrets.TOKEN }}/d.yaml']")
	p.write("prod.yaml", `
		name: shop
		units:
		  path: {manifests: "`+url+`/${{ secrets.TOKEN }}/a.yaml"}
		  query: {manifests: "`+url+`/b.yaml?token=${{ secrets.TOKEN }}"}
		  whole: {manifests: "${{ secrets.URL }}"}
		  overlay: {kustomize: overlay}
		  login: {manifests: "`+strings.Replace(url, "://", "://ada:${{ secrets.TOKEN }}@", 1)+`/e.yaml"}`)
	with := func(token string) []string {
		return []string{"-f", "prod.yaml", "--cache-dir", t.TempDir(), "--secrets", "{TOKEN: " + token + ", URL: '" + url + "/" + token + "-too/c.yaml?v=1'}"}
	}
	p.run(append([]string{"lock"}, with("first-marker")...)...).exits(0).says("prod.lock: 5").neverSays("first-marker")
	lacks(t, p.read("prod.lock"), "marker")
	contains(t, p.read("prod.lock"), url+"/${{ secrets.TOKEN }}/a.yaml")
	equal(t, "the number of objects", len(p.ok("preview", with("second-marker")...).objects()), 5)
	p.fails("preview", with("revoked-marker")...).says("404").neverSays("revoked-marker", "-too")
}

func TestSourcesAreFetchedSideBySideAndRetried(t *testing.T) {
	p := newProject(t)
	var asked sync.Map
	var waiting atomic.Int64
	both := make(chan struct{})
	url := serveSource(t, func(w http.ResponseWriter, r *http.Request) {
		if _, again := asked.LoadOrStore(r.URL.Path, true); again {
			_, _ = io.WriteString(w, configMap(r.URL.Path[1:], ""))
			return
		}
		if waiting.Add(1) == 2 {
			close(both)
		}
		select {
		case <-both:
			w.WriteHeader(http.StatusBadGateway)
		case <-r.Context().Done():
			t.Error("one download waited for the other")
		}
	})
	p.stack("units: {a: {manifests: '" + url + "/a'}, b: {manifests: '" + url + "/b'}}")
	p.ok("preview").does("create ConfigMap/a", "create ConfigMap/b")
}

func TestAChartAtTheRootDoesNotChangeWithWhatRunsWrite(t *testing.T) {
	p := newProject(t)
	p.write("Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0")
	p.write("templates/all.yaml", configMap("app", `random: "{{ randAlpha 20 }}", files: "{{ len .Files }}"`))
	p.stack("units: {app: {chart: .}}")
	p.ok("apply")
	for _, name := range []string{".stowage/results/shop.json", "cache/files/a", "result.json"} {
		p.write(name, "{}")
	}
	p.run("lock").exits(0)
	p.converged("--cache-dir", "cache", "--result-file", "result.json")
}

func TestPatchesApplyToEverySource(t *testing.T) {
	p := newProject(t)
	p.chart("chart", "", configMap("chart", "a: old, b: old"), configMap("dropped", ""))
	p.write("file.yaml", configMap("file", "a: old, b: old"))
	p.write("overlay/kustomization.yaml", "resources: [map.yaml]")
	p.write("overlay/map.yaml", configMap("overlay", "a: old, b: old"))
	p.write("patch.yaml", `[{op: remove, path: /data/b}]`)
	p.stack(`
		units:
		  file:
		    manifests: file.yaml
		    patches:
		      - &merge {target: {kind: ConfigMap}, patch: {data: {a: "${{ steps.build.outputs.tag }}"}}}
		      - &remove {target: {name: "file|overlay|inline|chart"}, path: patch.yaml}
		  overlay: {kustomize: overlay, patches: [*merge, *remove]}
		  inline:
		    yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: inline}, data: {a: old, b: old}}
		    patches: [*merge, *remove]
		  chart:
		    chart: chart
		    patches:
		      - *merge
		      - *remove
		      - patch: |
		          $patch: delete
		          kind: ConfigMap
		          metadata: {name: dropped}`)
	steps := []string{"--steps", "build: {outputs: {tag: 1.10}}"}
	p.ok("apply", steps...)
	for _, name := range []string{"file", "overlay", "inline", "chart"} {
		equal(t, name+"'s a", p.field("ConfigMap/"+name, "data.a"), "1.10")
		equal(t, name+"'s b", p.field("ConfigMap/"+name, "data.b"), nil)
	}
	p.absent("ConfigMap/dropped")
	contains(t, p.tool("helm4", "get", "manifest", "chart"), `"1.10"`)
	p.converged(steps...)

	p.write("patch.yaml", "")
	p.fails("preview", steps...).says("patch.yaml is empty")
}

func TestAUnitThatNoLongerBelongsIsPruned(t *testing.T) {
	p := newProject(t)
	p.chart("extra", "", configMap("extra", ""))
	p.write("app.yaml", configMap("app", ""))
	p.write("east.yaml", configMap("east", ""))
	p.stack(`
		clusters: {east: {}, west: {}}
		units:
		  app: {manifests: app.yaml, needs: [extra, east]}
		  extra: {chart: extra, enabled: "${{ values.extra }}"}
		  east: {manifests: east.yaml, clusters: ["${{ values.home }}"]}`)
	p.ok("apply", "--cluster", "east", "--values", "{extra: true, home: east}").does("create ConfigMap/app", "create ConfigMap/extra", "create ConfigMap/east")
	p.ok("apply", "--cluster", "east", "--values", "{extra: 'false', home: west}").does("delete ConfigMap/extra", "delete ConfigMap/east")
	p.absent("ConfigMap/extra", "ConfigMap/east")
	lacks(t, p.tool("helm4", "list", "--short"), "extra")
}

func TestANameAndOneSourceStandInForAStackFile(t *testing.T) {
	p := newProject(t)
	p.chart("chart", "text: default", configMap("chart", "text: '{{ .Values.text }}'"))
	p.write("manifests/a.yaml", configMap("manifests", "text: '${{ values.text }}'"))
	p.write("kustomize/kustomization.yaml", "resources: [a.yaml]")
	p.write("kustomize/a.yaml", configMap("kustomize", "text: '${{ values.text }}'"))
	for _, source := range []string{"chart", "manifests", "kustomize"} {
		args := []string{"--name", source, "--" + source, source, "--values", "text: given"}
		p.ok("apply", args...).does("create ConfigMap/" + source)
		equal(t, source, p.field("ConfigMap/"+source, "data.text"), "given")
		p.ok("destroy", append(args, "--yes")...)
		p.absent("ConfigMap/" + source)
	}
}
