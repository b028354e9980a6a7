package release

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	helm "helm.sh/helm/v4/pkg/release/v1"

	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/render"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func rendered(template string, values map[string]any) *render.Release {
	return &render.Release{Name: "web", Namespace: "shop", Config: values, Chart: &chart.Chart{
		Metadata:  &chart.Metadata{Name: "app", Version: "1.0.0"},
		Templates: []*common.File{{Name: "templates/all.yaml", Data: []byte(template)}},
	}}
}

func encoded(t testing.TB, r *render.Release, digest string) string {
	t.Helper()
	record, err := New(r, digest, nil, "notes")
	check(t, err)
	record = record.asRevision(3, time.Now())
	record.setStatus(Deployed, Upgrade.Complete())
	text, err := record.encode()
	check(t, err)
	return text
}

func secretOf(text string) object.Object {
	return object.Object{"data": map[string]any{"release": base64.StdEncoding.EncodeToString([]byte(text))}}
}

func TestARecordReadsAsHelmsOwnType(t *testing.T) {
	packed, err := base64.StdEncoding.DecodeString(encoded(t, rendered("a", map[string]any{"tag": "1.10"}), "digest"))
	check(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	check(t, err)
	var r helm.Release
	check(t, json.NewDecoder(reader).Decode(&r))
	got := fmt.Sprintln(r.Name, r.Namespace, r.Version, r.Info.Status, r.Info.Description, r.Info.Notes, r.Chart.Name(), r.Config, r.ApplyMethod)
	if want := "web shop 3 deployed Upgrade complete notes app map[tag:1.10] ssa\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestInputsAreTheSameOnlyForTheSameChartAndValues(t *testing.T) {
	values := map[string]any{"account": int64(1234567890123456789)}
	for name, c := range map[string]struct {
		stored, digest, template string
		values                   map[string]any
		want                     bool
	}{
		"ours, unchanged":           {"one", "one", "a", values, true},
		"ours, with a new subchart": {"one", "two", "a", values, false},
		"ours, with a last digit":   {"one", "one", "a", map[string]any{"account": int64(1234567890123456788)}, false},
		"ours, without values":      {"one", "one", "a", nil, false},
		"Helm's, unchanged":         {"", "one", "a", values, true},
		"Helm's, edited":            {"", "one", "b", values, false},
	} {
		record, err := decode(secretOf(encoded(t, rendered("a", values), c.stored)))
		check(t, err)
		if got := record.SameInputs(rendered(c.template, c.values), c.digest); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAHistorySaysWhichRevisionsStand(t *testing.T) {
	for statuses, want := range map[string]string{
		"":                                    "current 0, standing [], next 1, untidy false",
		"failed pending-install":              "current 0, standing [1 2], next 3, untidy false",
		"superseded deployed":                 "current 2, standing [2], next 3, untidy false",
		"deployed deployed":                   "current 2, standing [2], next 3, untidy true",
		"superseded pending-upgrade deployed": "current 3, standing [3], next 4, untidy true",
		"failed superseded failed":            "current 2, standing [2 3], next 4, untidy false",
		"superseded uninstalling":             "current 0, standing [1 2], next 3, untidy false",
		"superseded uninstalled":              "current 0, standing [], next 3, untidy false",
		"superseded uninstalled failed":       "current 0, standing [3], next 4, untidy false",
	} {
		h := &History{}
		for i, status := range strings.Fields(statuses) {
			h.Revisions = append(h.Revisions, &Revision{Number: i + 1, Status: Status(status)})
		}
		var standing []int
		for _, r := range h.Standing() {
			standing = append(standing, r.Number)
		}
		current := slices.Index(h.Revisions, h.Current()) + 1
		if got := fmt.Sprintf("current %d, standing %v, next %d, untidy %t", current, standing, h.Next(), h.Untidy()); got != want {
			t.Errorf("%s: got %s, want %s", statuses, got, want)
		}
	}
}

func TestAHookWithNoPolicyIsRenewed(t *testing.T) {
	plain := HookOf(render.Object{Hook: &helm.Hook{Events: []helm.HookEvent{helm.HookTest, helm.HookPreUpgrade}}})
	if !plain.Renewed || plain.DeleteOnSuccess || plain.IsTest() || !plain.RunsOn(Upgrade.Before()) || plain.RunsOn(Upgrade.After()) {
		t.Errorf("got %+v", plain)
	}
	trial := HookOf(render.Object{Hook: &helm.Hook{Events: []helm.HookEvent{helm.HookTest}, DeletePolicies: []helm.HookDeletePolicy{helm.HookFailed}}})
	if trial.Renewed || !trial.DeleteOnFailure || !trial.IsTest() {
		t.Errorf("got %+v", trial)
	}
}

func FuzzAStoredRecordIsReadOrRefused(f *testing.F) {
	f.Add(`{"name": "web", "info": {"status": "deployed", "deleted": ""}, "chart": {"templates": [null]}, "hooks": [null]}`)
	f.Add(`{"chart": 7, "manifest": "---\nkind: ["}`)
	f.Fuzz(func(t *testing.T, text string) {
		record, err := decode(secretOf(base64.StdEncoding.EncodeToString(compress([]byte(text), gzip.BestSpeed))))
		if err != nil {
			return
		}
		record.SameInputs(rendered("a", nil), "")
		if slices.Contains(record.tail.Hooks, nil) {
			t.Error("a hook is nil")
		}
	})
}
