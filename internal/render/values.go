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

// chartValues are the user's values as templates get them.
type chartValues struct {
	tree map[string]any
	// unknown are the paths of the values that hold a stand-in.
	unknown [][]string
	// standIns leads from the text of each stand-in to the names of what it waits on.
	standIns map[string][]string
	// literals counts those that Helm would respell, and how has a reading for each. If it is nil, all are as spelled.
	literals int
	how      []reading
}

func (c *chartSource) typeValues(ch *chart.Chart, vary Vary, how []reading) (*chartValues, error) {
	root := &destination{schemaOf: func(ch *chart.Chart) *jsonschema.Schema {
		schema, _ := c.schema(ch) // Validation reports a broken schema, if its chart is enabled.
		return schema
	}}
	root.enter(ch)
	w := varier[*destination]{vary: vary, everyText: true, standIns: map[string][]string{}}
	varied := w.tree(c.values, root, "")
	if err := join(w.errs...); err != nil {
		return nil, err
	}
	values := &chartValues{how: how, unknown: unknownPaths(c.values, nil), standIns: w.standIns}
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

// nextLiteral counts a literal that Helm would respell, and says how to read it.
func (c *chartValues) nextLiteral() reading {
	c.literals++
	if c.literals > len(c.how) {
		return asSpelled
	}
	return c.how[c.literals-1]
}

func (c *chartValues) boolean(v *value.Value, at *destination) any {
	shape := at.Shape()
	switch {
	case at.demanded() == kinds.Text:
		return v.Text
	case isOrdinary(v) || shape == kinds.Boolean:
		// As text, false would be true, so a default of "" is not reason enough.
		return v.Truth()
	}
	how := c.nextLiteral()
	switch {
	case shape == kinds.Text && how != asHelm:
		return v.Text
	case how == asSpelled:
		return spelledBool(v)
	}
	return v.Truth()
}

var octal = regexp.MustCompile(`^0o?[0-7]+$`)

func (c *chartValues) number(v *value.Value, at *destination) any {
	number, shape := document.NumberOf(v), at.Shape()
	float, isFloat := number.(float64)
	integer, _ := number.(int64)
	if !isFloat {
		float = float64(integer)
	}
	// As text, 0 would be true.
	wantsText := shape == kinds.Text && v.Text != "0"
	wantsNumber := shape == kinds.Integer || shape == kinds.Float
	switch {
	case at.demanded() == kinds.Text:
		return v.Text
	case isOrdinary(v) && !wantsText, wantsNumber && (float == 0 || octal.MatchString(v.Text)):
		return float
	}
	how := c.nextLiteral()
	switch {
	case how == asHelm:
		return float
	case wantsText:
		return v.Text
	case !isFloat && v.Text == strconv.FormatInt(integer, 10):
		return integer
	case how == asPlainTypes:
		return float
	case v.Text == spelledZero(0).String():
		return spelledZero(0)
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
