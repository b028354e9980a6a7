package stack

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/stowage-ci/stowage/internal/document"
	"github.com/stowage-ci/stowage/internal/value"
)

// isKubeconfigContent tells a kubeconfig's content from its path.
func isKubeconfigContent(text string) bool {
	text = strings.TrimSpace(text)
	return strings.Contains(text, "\n") || strings.HasPrefix(text, "{") || parseKubeconfig(text) != nil
}

// parseKubeconfig returns the kubeconfig that text is, plain or in base64, or nil.
func parseKubeconfig(text string) *value.Value {
	if decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "= \r\n")); err == nil {
		text = string(decoded)
	}
	if !strings.Contains(text, "clusters") || !strings.Contains(text, "contexts") {
		return nil
	}
	config, err := document.ParseMapping("kubeconfig", []byte(text))
	if err != nil || config.Get("contexts") == nil {
		return nil
	}
	if clusters := items(config.Get("clusters")); len(clusters) == 0 || clusters[0].Get("cluster") == nil {
		return nil
	}
	return config
}

func kubeconfigCredentials(config *value.Value) []string {
	var texts []string
	for _, user := range items(config.Get("users")) {
		for _, name := range []string{"token", "password", "client-key-data"} {
			if text := textOf(user.Get("user").Get(name)); text != "" {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

// hideKubeconfigs makes a secret of every input that is a kubeconfig, be it one that this run does not use.
func (in *inputs) hideKubeconfigs(own *string) {
	in.hide(func(v *value.Value) bool {
		if config := parseKubeconfig(v.Text); config != nil {
			in.secrets = append(in.secrets, kubeconfigCredentials(config)...)
			return true
		}
		return own != nil && isKubeconfigContent(*own) && strings.TrimSpace(v.Text) == strings.TrimSpace(*own)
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
