// Package e2e runs the stowage binary as users do, against real API servers.
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stowage-ci/stowage/e2e/lab"
)

// binary is the program under test. It has the race detector if the tests do.
var binary string

func TestMain(m *testing.M) { os.Exit(runTests(m)) }

func runTests(m *testing.M) int {
	if binary = os.Getenv("STOWAGE_BINARY"); binary != "" {
		return lab.Main(m)
	}
	dir, err := os.MkdirTemp("", "stowage-e2e")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary = filepath.Join(dir, "stowage")
	args := []string{"build", "-ldflags", "-s -w", "-o", binary}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if output, err := exec.Command("go", append(args, "../cmd/stowage")...).CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "building stowage: %v\n%s", err, output)
		return 1
	}
	return lab.Main(m)
}

// corpus returns a path in the folder of public files, and skips the test where there is none.
func corpus(t *testing.T, path ...string) string {
	t.Helper()
	dir := os.Getenv("STOWAGE_CORPUS")
	if dir == "" {
		t.Skip("STOWAGE_CORPUS does not name the folder of public charts and manifests")
	}
	return filepath.Join(append([]string{dir}, path...)...)
}
