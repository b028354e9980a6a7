package stack

import (
	"slices"
	"strings"

	"github.com/stowage-ci/stowage/internal/cluster"
	"github.com/stowage-ci/stowage/internal/value"
)

// hideKubeconfigs makes a secret of every input that is a kubeconfig, be it one that this run does not use.
func (in *inputs) hideKubeconfigs(own *string) {
	in.hide(func(v *value.Value) bool {
		if secrets, ok := cluster.KubeconfigSecrets(v.Text); ok {
			in.secrets = append(in.secrets, secrets...)
			return true
		}
		return own != nil && strings.TrimSpace(v.Text) == strings.TrimSpace(*own) && cluster.IsKubeconfigContent(*own)
	})
}

// hideOutputs makes secrets of the named step and job outputs, from which a kubeconfig is put together. It reports
// whether any was not secret before.
func (in *inputs) hideOutputs(names []string) bool {
	return len(names) > 0 && in.hide(func(v *value.Value) bool {
		return slices.ContainsFunc(v.Marks.Names(value.Step), func(name string) bool { return slices.Contains(names, name) })
	})
}

// hide marks the chosen texts as secret. It changes them in place: only Load calls it, before any value is shared.
func (in *inputs) hide(chosen func(*value.Value) bool) (changed bool) {
	for _, context := range []string{"steps", "needs", "matrix", "values"} {
		in.contexts[context].Walk(func(v *value.Value) {
			if v.Kind == value.String && !v.Marks.Has(value.Secret) && chosen(v) {
				v.Marks, changed = v.Marks.Union(value.Marks{{Class: value.Secret, Name: "a kubeconfig"}}), true
			}
		})
	}
	return changed
}
