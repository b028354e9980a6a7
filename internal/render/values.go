package render

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/stowage-ci/stowage/internal/document"
	"github.com/stowage-ci/stowage/internal/kinds"
	"github.com/stowage-ci/stowage/internal/value"
)

// reading is how the literals that Helm would respell are given to templates.
type reading uint8

// The readings, in the order in which they are tried.
const (
	asSpelled reading = iota
	// asPlainTypes has no types of ours, but still text where text belongs, and integers where they are large.
	asPlainTypes
	asHelm
)

// chartValues are the user's values as templates get them.
type chartValues struct {
	tree map[string]any
	// spelled says that Helm would read some of the literals in another way.
	spelled bool
	// unknown are the paths of the values that hold a stand-in.
	unknown [][]string
	how     reading
}

func (c *chartSource) typeValues(ch *chart.Chart, vary Vary, how reading) (*chartValues, error) {
	root := &destination{schemaOf: func(ch *chart.Chart) *jsonschema.Schema {
		schema, _ := c.schema(ch) // Validation reports a broken schema, if its chart is enabled.
		return schema
	}}
	root.enter(ch)
	w := varier[*destination]{vary: vary, everyText: true}
	varied := w.tree(c.values, root, "")
	if err := join(w.errs...); err != nil {
		return nil, err
	}
	values := &chartValues{how: how, unknown: unknownPaths(c.values, nil)}
	values.tree, _ = values.convert(varied, root).(map[string]any)
	return values, nil
}

func unknownPaths(v *value.Value, path []string) [][]string {
	if v.Marks.Has(value.Awaited) {
		return [][]string{slices.Clone(path)}
	}
	var paths [][]string
	for i, item := range v.Items {
		paths = append(paths, unknownPaths(item, append(path, strconv.Itoa(i)))...)
	}
	for _, e := range v.Entries {
		paths = append(paths, unknownPaths(e.Value, append(path, e.Key.Text))...)
	}
	return paths
}

func (c *chartValues) convert(v *value.Value, at *destination) any {
	switch v.Kind {
	case value.Map:
		m := make(map[string]any, len(v.Entries))
		for _, e := range v.Entries {
			m[e.Key.Text] = c.convert(e.Value, at.Field(e.Key.Text))
		}
		return m
	case value.List:
		list, item := make([]any, len(v.Items)), at.Item()
		for i := range list {
			list[i] = c.convert(v.Items[i], item)
		}
		return list
	case value.String:
		if cast := castText(v, at); cast != v {
			return c.convert(cast, at)
		}
		return v.Text
	case value.Bool:
		return c.boolean(v, at)
	case value.Number:
		return c.number(v, at)
	}
	return nil
}

// castText gives text from an expression its destination's type. A default of 1.9 may well be a version, so there only
// a schema can make a number of 1.10.
func castText(v *value.Value, at *destination) *value.Value {
	shape := at.Shape()
	if !v.Loose || shape != kinds.Boolean && shape != kinds.Integer && shape != kinds.Float {
		return v
	}
	if cast := shape.Cast(v); at.demanded() != kinds.Any || shape == kinds.Boolean {
		return cast
	}
	if cast := kinds.Float.Cast(v); cast != v && (isOrdinary(cast) || kinds.Integer.Cast(v) != v) {
		return cast
	}
	return v
}

func (c *chartValues) boolean(v *value.Value, at *destination) any {
	switch shape := at.Shape(); {
	case at.demanded() == kinds.Text:
		return v.Text
	case isOrdinary(v) || shape == kinds.Boolean || c.how == asHelm:
		// As text, false would be true, so a default of "" is not reason enough.
		return v.Truth()
	case shape == kinds.Text:
		c.spelled = true
		return v.Text
	}
	if c.spelled = true; c.how == asPlainTypes {
		return v.Truth()
	}
	return spelledBool(v)
}

var octal = regexp.MustCompile(`^0o?[0-7]+$`)

func (c *chartValues) number(v *value.Value, at *destination) any {
	number, shape := document.NumberOf(v), at.Shape()
	float, isFloat := number.(float64)
	integer, _ := number.(int64)
	if !isFloat {
		float = float64(integer)
	}
	isNumeric := shape == kinds.Integer || shape == kinds.Float
	switch {
	case at.demanded() == kinds.Text:
		return v.Text
	case c.how == asHelm:
		return float
	case shape == kinds.Text && v.Text != "0":
		// As text, 0 would be true.
		c.spelled = true
		return v.Text
	case isOrdinary(v), isNumeric && (float == 0 || octal.MatchString(v.Text)):
		return float
	}
	c.spelled = true
	if !isFloat && v.Text == strconv.FormatInt(integer, 10) {
		return integer
	}
	if c.how == asPlainTypes {
		return float
	}
	return spelledNumber(v.Text)
}

// mapLeaves returns a copy of a tree of values with f applied to every leaf.
func mapLeaves(tree any, f func(any) any) any {
	switch tree := tree.(type) {
	case common.Values:
		return mapLeaves(map[string]any(tree), f)
	case map[string]any:
		if tree == nil {
			return tree
		}
		m := make(map[string]any, len(tree))
		for key, v := range tree {
			m[key] = mapLeaves(v, f)
		}
		return m
	case []any:
		list := slices.Clone(tree)
		for i, item := range tree {
			list[i] = mapLeaves(item, f)
		}
		return list
	}
	return f(tree)
}

// plainValues returns a mapping of values with nothing but JSON's types in it.
func plainValues(tree any) map[string]any {
	plain, _ := mapLeaves(tree, plainLeaf).(map[string]any)
	return plain
}
