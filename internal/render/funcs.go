package render

import (
	"maps"
	"reflect"
	"slices"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/object"
)

var sprigFuncs = sync.OnceValue(sprig.TxtFuncMap)

// templateFuncs are the functions that one render puts in the place of Helm's.
type templateFuncs struct {
	all      template.FuncMap
	recorder *recorder
	// lookupErr is kept apart, because Helm turns a function's error into text.
	lookupErr error
}

func newTemplateFuncs(env Env, spelled bool) *templateFuncs {
	f := &templateFuncs{
		all:      template.FuncMap{"keys": sortedKeys, "values": sortedValues},
		recorder: &recorder{replay: env.Replay, scramble: env.Scramble},
	}
	if env.Lookup != nil {
		f.all["lookup"] = func(apiVersion, kind, namespace, name string) (map[string]any, error) {
			found, err := env.Lookup(Query{apiVersion, kind, namespace, name})
			if err != nil {
				f.lookupErr = diag.New(diag.Place{}, "the chart's lookup of a %s failed: %w", kind, err)
			}
			if err != nil || found == nil {
				return map[string]any{}, err
			}
			// Templates can change a mapping, and the caller may give this one again.
			return object.Object(found).Copy(), nil
		}
	}
	f.recorder.addFuncs(f.all)
	if spelled {
		addSpelledFuncs(f.all)
	}
	return f
}

// sortedKeys and sortedValues replace functions whose order differs from run to run.
func sortedKeys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, slices.Sorted(maps.Keys(dict))...)
	}
	return keys
}

func sortedValues(dict map[string]any) []any {
	values := make([]any, 0, len(dict))
	for _, key := range sortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}

type caller func(args []reflect.Value) []reflect.Value

// wrap returns a function of the same type as f that runs around.
func wrap(f any, around func(call caller, args []reflect.Value) []reflect.Value) any {
	inner := reflect.ValueOf(f)
	call := inner.Call
	if inner.Type().IsVariadic() {
		call = inner.CallSlice
	}
	return reflect.MakeFunc(inner.Type(), func(args []reflect.Value) []reflect.Value { return around(call, args) }).Interface()
}
