// Package internal holds the test of the import rules.
package internal

import (
	"go/build"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const prefix = "github.com/stowage-ci/stowage/internal/"

// tiers reads the table in the architecture page, so that the page cannot drift from the code.
func tiers(t *testing.T) map[string]int {
	page, err := os.ReadFile("../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	tierOf := map[string]int{}
	for _, row := range regexp.MustCompile("(?m)^\\| (\\d+) \\| `(\\w+)` \\|").FindAllStringSubmatch(string(page), -1) {
		tierOf[row[2]], _ = strconv.Atoi(row[1])
	}
	return tierOf
}

func imports(t *testing.T) map[string][]string {
	folders, err := os.ReadDir(".")
	if err != nil {
		t.Fatal(err)
	}
	all := map[string][]string{}
	for _, folder := range folders {
		if folder.IsDir() {
			pkg, err := build.ImportDir(folder.Name(), 0)
			if err != nil {
				t.Fatal(err)
			}
			all[folder.Name()] = pkg.Imports
		}
	}
	return all
}

func TestPackagesImportOnlyLowerTiers(t *testing.T) {
	tierOf, all := tiers(t), imports(t)
	for name := range tierOf {
		if _, exists := all[name]; !exists {
			t.Errorf("docs/architecture.md lists %s, which is not a package", name)
		}
	}
	for name, paths := range all {
		if _, listed := tierOf[name]; !listed {
			t.Errorf("docs/architecture.md does not list the package %s", name)
		}
		for _, path := range paths {
			if other, ours := strings.CutPrefix(path, prefix); ours && tierOf[other] >= tierOf[name] {
				t.Errorf("%s (tier %d) imports %s (tier %d)", name, tierOf[name], other, tierOf[other])
			}
		}
	}
}

func TestHelmStaysInItsPackages(t *testing.T) {
	for name, paths := range imports(t) {
		usesHelm := slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path, "helm.sh/") })
		if usesHelm && !slices.Contains([]string{"source", "render", "release", "kinds"}, name) {
			t.Errorf("%s imports Helm", name)
		}
	}
}

func TestReportsSeeOnlyRedactedTypes(t *testing.T) {
	all := imports(t)
	for _, name := range []string{"report", "github"} {
		for _, other := range []string{"plan", "taint", "render", "stack", "cluster", "object"} {
			if slices.Contains(all[name], prefix+other) {
				t.Errorf("%s imports %s, whose types may hold secrets", name, other)
			}
		}
	}
}
