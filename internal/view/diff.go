package view

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// diff returns the hunks of a unified diff of two YAML texts. Each is headed by the keys that it lies under.
func diff(before, after string) string {
	var text strings.Builder
	if before == "" || after == "" {
		for line := range strings.Lines(before) {
			text.WriteString("-" + line)
		}
		for line := range strings.Lines(after) {
			text.WriteString("+" + line)
		}
		return text.String()
	}
	// The edits are made from these very texts, so they fit.
	unified, _ := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), udiff.DefaultContextLines)
	lines := strings.Split(before, "\n")
	signs := map[udiff.OpKind]string{udiff.Delete: "-", udiff.Insert: "+", udiff.Equal: " "}
	for _, hunk := range unified.Hunks {
		text.WriteString(heading(lines[:min(len(lines), hunk.FromLine)]) + "\n")
		for _, line := range hunk.Lines {
			text.WriteString(signs[line.Kind] + line.Content)
		}
	}
	return text.String()
}

// heading names the keys that enclose the last of the lines.
func heading(lines []string) string {
	var keys []string
	depth := -1
	for _, line := range slices.Backward(lines) {
		content := strings.TrimLeft(line, " -")
		indent := len(line) - len(content)
		if content == "" || depth >= 0 && indent >= depth {
			continue
		}
		if key, rest, _ := strings.Cut(content, ":"); depth >= 0 && (rest == "" || strings.HasPrefix(rest, " |")) {
			keys = append(keys, strings.Trim(key, `"`))
		}
		if depth = indent; depth == 0 {
			break
		}
	}
	if len(keys) == 0 {
		return "@@"
	}
	slices.Reverse(keys)
	return "@@ " + strings.Join(keys, ".") + " @@"
}
