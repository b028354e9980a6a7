package render

import (
	"strconv"
	"strings"

	yaml "go.yaml.in/yaml/v2"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/stowage-ci/stowage/internal/value"
)

// toYAML writes a JSON tree in the dialect that Helm and kubectl read, quoting whatever they would take for another type.
func toYAML(tree any) string {
	text, _ := yaml.Marshal(tree) // A JSON tree always marshals.
	return string(text)
}

// isOrdinary reports whether a number or boolean survives being read as a float64 or bool and printed again.
func isOrdinary(v *value.Value) bool {
	if v.Kind == value.Bool {
		return v.Text == "true" || v.Text == "false"
	}
	f, err := strconv.ParseFloat(v.Text, 64)
	return err == nil && strconv.FormatFloat(f, 'g', -1, 64) == v.Text
}

// Kustomize passes objects through JSON here and there, which would respell 1.10 and 007. Such a literal travels through
// it as text between two of these characters, which Unicode sets aside for a program's internal use.
const (
	numberGuard = "\uFDD0"
	boolGuard   = "\uFDD1"
)

var unguard = strings.NewReplacer(numberGuard, "", boolGuard, "")

// guarded returns v with the literals that are not ordinary turned into text, which fromNode turns back.
func guarded(v *value.Value) *value.Value {
	switch {
	case v.Kind == value.Number && !isOrdinary(v):
		return value.NewString(numberGuard + v.Text + numberGuard)
	case v.Kind == value.Bool && !isOrdinary(v):
		return value.NewString(boolGuard + v.Text + boolGuard)
	case v.Kind != value.List && v.Kind != value.Map:
		return v
	}
	out := &value.Value{Kind: v.Kind}
	for _, item := range v.Items {
		out.Items = append(out.Items, guarded(item))
	}
	for _, e := range v.Entries {
		out.Entries = append(out.Entries, value.Entry{Key: e.Key, Value: guarded(e.Value)})
	}
	return out
}

// fromNode reads one of Kustomize's trees. Those have no aliases, as they were written by toYAML.
func fromNode(n *kyaml.Node) *value.Value {
	switch n.Kind {
	case kyaml.MappingNode:
		m := value.NewMap()
		for i := 0; i+1 < len(n.Content); i += 2 {
			m.Entries = append(m.Entries, value.Field(n.Content[i].Value, fromNode(n.Content[i+1])))
		}
		return m
	case kyaml.SequenceNode:
		list := &value.Value{Kind: value.List}
		for _, item := range n.Content {
			list.Items = append(list.Items, fromNode(item))
		}
		return list
	}
	return fromScalarNode(n)
}

func fromScalarNode(n *kyaml.Node) *value.Value {
	v := value.NewString(n.Value)
	if strings.ContainsAny(n.Value, numberGuard+boolGuard) {
		v.Text = unguard.Replace(n.Value)
		// A replacement may have made the literal a part of longer text.
		switch n.Value {
		case numberGuard + v.Text + numberGuard:
			v.Kind = value.Number
		case boolGuard + v.Text + boolGuard:
			v.Kind = value.Bool
		}
		return v
	}
	if n.ShortTag() == kyaml.NodeTagString {
		return v
	}
	// A replacement changes a node's text and leaves its tag, so the text decides.
	switch (&kyaml.Node{Kind: kyaml.ScalarNode, Value: n.Value}).ShortTag() {
	case kyaml.NodeTagNull:
		v.Kind = value.Null
	case kyaml.NodeTagBool:
		v.Kind = value.Bool
	case kyaml.NodeTagInt, kyaml.NodeTagFloat:
		v.Kind = value.Number
	}
	return v
}
