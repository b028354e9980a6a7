package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/value"
)

const schemaURL = "file:///values.schema.json"

// anything answers every reference to another document with a schema that allows all, so nothing is fetched or read.
type anything struct{}

func (anything) Load(string) (any, error) { return true, nil }

// schema returns a chart's compiled schema, or nil if it has none.
func (c *chartSource) schema(ch *chart.Chart) (*jsonschema.Schema, error) {
	if len(bytes.TrimSpace(ch.Schema)) == 0 {
		return nil, nil
	}
	return c.schemas.Get(string(ch.Schema), func() (*jsonschema.Schema, error) {
		doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(ch.Schema))
		if err != nil {
			return nil, err
		}
		dropRemoteFragments(doc)
		compiler := jsonschema.NewCompiler()
		compiler.UseLoader(anything{})
		if err := compiler.AddResource(schemaURL, doc); err != nil {
			return nil, err
		}
		return compiler.Compile(schemaURL)
	})
}

// dropRemoteFragments makes references into other documents name the whole document, which is all that anything has.
func dropRemoteFragments(root any) {
	top, _ := root.(map[string]any)
	id, _ := top["$id"].(string)
	var visit func(node any)
	visit = func(node any) {
		switch node := node.(type) {
		case map[string]any:
			ref, _ := node["$ref"].(string)
			if address, _, _ := strings.Cut(ref, "#"); address != "" && !strings.HasSuffix(id, address) {
				node["$ref"] = address
			}
			for _, child := range node {
				visit(child)
			}
		case []any:
			for _, child := range node {
				visit(child)
			}
		}
	}
	visit(root)
}

// validate holds the values at path to the schemas of a chart and its subcharts, but for the unknown ones.
func (c *chartSource) validate(ch *chart.Chart, values map[string]any, path []string, unknown [][]string) error {
	schema, err := c.schema(ch)
	if err != nil {
		return diag.New(diag.Place{File: ch.ChartFullPath() + "/values.schema.json"}, "this is not a usable schema: %w", err)
	}
	var errs []error
	if schema != nil {
		if failure, ok := errors.AsType[*jsonschema.ValidationError](schema.Validate(values)); ok {
			errs = c.problems(failure, path, unknown)
			slices.SortFunc(errs, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
		}
	}
	for _, sub := range ch.Dependencies() {
		if subValues, ok := values[sub.Name()].(map[string]any); ok {
			errs = append(errs, c.validate(sub, subValues, append(slices.Clip(path), sub.Name()), unknown))
		}
	}
	return errors.Join(errs...)
}

func (c *chartSource) problems(failure *jsonschema.ValidationError, chartPath []string, unknown [][]string) []error {
	path := slices.Concat(chartPath, failure.InstanceLocation)
	if len(failure.InstanceLocation) > 0 && failure.InstanceLocation[0] == common.GlobalKey {
		// A subchart's globals are copies of those at the top.
		path = failure.InstanceLocation
	}
	hasChoices := false
	switch failure.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		var errs []error
		for _, cause := range failure.Causes {
			errs = append(errs, c.problems(cause, chartPath, unknown)...)
		}
		return errs
	case *kind.AnyOf, *kind.OneOf, *kind.Not, *kind.Contains, *kind.UniqueItems:
		hasChoices = true
	}
	if slices.ContainsFunc(unknown, func(u []string) bool {
		return slices.Equal(u, path) || hasChoices && len(u) > len(path) && slices.Equal(u[:len(path)], path)
	}) {
		return nil
	}
	if extra, ok := failure.ErrorKind.(*kind.AdditionalProperties); ok {
		var errs []error
		for _, key := range extra.Properties {
			errs = append(errs, c.problem(append(slices.Clip(path), key), "is not one that the chart has"))
		}
		return errs
	}
	return []error{c.problem(path, brokenRule(failure.ErrorKind))}
}

func (c *chartSource) problem(path []string, rule string) error {
	subject := "the value " + strings.Join(path, ".")
	if len(path) == 0 {
		subject = "the top of the values"
	}
	return diag.New(placeIn(c.values, path), "%s %s", subject, rule).WithHint("the chart's values.schema.json has the rule")
}

// brokenRule words a rule from the schema's side only, since the library's messages hold the value.
func brokenRule(k jsonschema.ErrorKind) string {
	switch k := k.(type) {
	case *kind.Type:
		return fmt.Sprintf("must be of type %s, and is of type %s", strings.Join(k.Want, " or "), k.Got)
	case *kind.Required:
		return "lacks " + strings.Join(k.Missing, ", ")
	case *kind.Enum:
		allowed, _ := json.Marshal(k.Want) // It was read from JSON.
		return "must be one of " + string(allowed)
	case *kind.Pattern:
		return "must match " + k.Want
	case *kind.Minimum:
		return "must be at least " + k.Want.RatString()
	case *kind.Maximum:
		return "must be at most " + k.Want.RatString()
	case *kind.AnyOf, *kind.OneOf:
		return "does not have one of the forms that are allowed"
	case *kind.FalseSchema, *kind.Not:
		return "is not allowed"
	}
	return "breaks the rule " + strings.Join(k.KeywordPath(), ".")
}

// placeIn returns where the user wrote the value at path, or else what lies nearest above it.
func placeIn(v *value.Value, path []string) diag.Place {
	for _, key := range path {
		next := v.Get(key)
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(v.Items) {
			next = v.Items[i]
		}
		if next == nil {
			break
		}
		v = next
	}
	return v.Place()
}
