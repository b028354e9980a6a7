package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// runAll runs commands side by side, as far as their needs allow. It returns all that they printed, and the most
// memory that any one process held.
func runAll(ctx context.Context, commands []command, dir string, env []string) (output []byte, peak int64, err error) {
	ended := map[string]chan struct{}{}
	for _, c := range commands {
		ended[c.name] = make(chan struct{})
	}
	outputs, peaks := make([][]byte, len(commands)), make([]int64, len(commands))
	group, ctx := errgroup.WithContext(ctx)
	for i, c := range commands {
		group.Go(func() (err error) {
			for _, need := range c.needs {
				select {
				case <-ended[need]:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			if outputs[i], peaks[i], err = c.run(ctx, dir, env); err == nil {
				close(ended[c.name])
			}
			return err
		})
	}
	err = group.Wait()
	return bytes.Join(outputs, nil), slices.Max(peaks), err
}

func (c command) run(ctx context.Context, dir string, env []string) (output []byte, peak int64, err error) {
	cmd := exec.CommandContext(ctx, c.args[0], c.args[1:]...)
	cmd.Dir, cmd.Env = dir, env
	output, err = cmd.CombinedOutput()
	if err != nil && (c.differs == 0 || cmd.ProcessState.ExitCode() != c.differs) {
		return nil, 0, fmt.Errorf("%s: %w\n%s", cmd, err, output[max(0, len(output)-4000):])
	}
	peak = cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "linux" {
		peak *= 1024 // macOS counts bytes, and Linux kibibytes
	}
	return output, peak, nil
}
