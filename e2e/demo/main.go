// Command demo previews and applies examples/demo on two throwaway clusters. `make demo` runs it, from the top of the
// repository, after building bin/stowage.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/stowage-ci/stowage/e2e/lab"
)

var scenes = []struct {
	title string
	args  []string
}{
	{"Preview. The clusters are empty: no namespace, no CRD, no address yet", []string{"preview"}},
	{"The comment that this preview would post on a pull request", []string{"preview", "--output", "markdown"}},
	{"Apply: canary first, then prod", []string{"apply"}},
	{"Change a value and preview again", []string{"preview", "--values", `{"version": "1.29"}`}},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	announce("Start two clusters")
	names := []string{"canary", "prod"}
	clusters := make([]*lab.Cluster, len(names))
	var starting errgroup.Group
	for i, name := range names {
		starting.Go(func() (err error) {
			clusters[i], err = lab.Start(ctx, name, lab.Options{})
			return err
		})
	}
	err := starting.Wait()
	if err == nil {
		err = play(ctx, clusters)
		announce("Clean up")
	}
	for _, cluster := range clusters {
		if cluster != nil {
			err = errors.Join(err, cluster.Stop())
		}
	}
	return err
}

func play(ctx context.Context, clusters []*lab.Cluster) error {
	dir, err := os.MkdirTemp("", "stowage-demo-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	kubeconfig := filepath.Join(dir, "kubeconfig")
	if err := lab.WriteKubeconfig(kubeconfig, clusters...); err != nil {
		return err
	}
	for _, scene := range scenes {
		args := slices.Concat(scene.args, []string{"-f", "examples/demo/stowage.yaml", "--steps", "examples/demo/steps.json"})
		announce(scene.title)
		fmt.Printf("$ stowage %s\n\n", asTyped(args))
		cmd := exec.CommandContext(ctx, "bin/stowage", args...)
		// Even inside a workflow, the demo must post no real comment.
		cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "GITHUB_ACTIONS=")
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("stowage %s: %w", args[0], err)
		}
	}
	return nil
}

func announce(title string) {
	fmt.Printf("\n=== %s ===\n", title)
}

func asTyped(args []string) string {
	words := slices.Clone(args)
	for i, word := range words {
		if strings.Contains(word, " ") {
			words[i] = "'" + word + "'"
		}
	}
	return strings.Join(words, " ")
}
