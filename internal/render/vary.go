package render

import (
	"strconv"
	"strings"

	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/kinds"
	"github.com/stowage-ci/stowage/internal/value"
)

// Want is the type of a value's destination.
type Want uint8

// The wants. Text also stands for a destination of which nothing is known.
const (
	Text Want = iota
	Integer
	Float
	Boolean
)

// Vary gives the text to use for one part of a scalar, which sits under the mapping key. It is called for every marked
// part, but not in an object's apiVersion and kind, and for every text in a chart's values. It may be asked the same
// thing more than once, though never twice at a time by one render. A nil Vary takes values as given, and makes an
// unknown one an error.
type Vary func(part value.Part, key string, want Want) string

// position is a place in an object or in a chart's values.
type position[P any] interface {
	Field(key string) P
	Item() P
	Shape() kinds.Shape
}

// in returns v without marks, and with what vary gives for each marked part.
func (vary Vary) in(v *value.Value, t *kinds.Type, key string) (*value.Value, error) {
	w := varier[*kinds.Type]{vary: vary}
	return w.tree(v, t, key), join(w.errs...)
}

type varier[P position[P]] struct {
	vary Vary
	// everyText has vary asked about text with no marks too.
	everyText bool
	// standIns, unless it is nil, collects the texts that vary gave for whole unknown values.
	standIns map[string][]string
	errs     []error
}

func (w *varier[P]) tree(v *value.Value, at P, key string) *value.Value {
	varied := *v
	switch v.Kind {
	case value.List:
		varied.Items = make([]*value.Value, len(v.Items))
		for i, item := range v.Items {
			varied.Items[i] = w.tree(item, at.Item(), key)
		}
	case value.Map:
		varied.Entries = make([]value.Entry, len(v.Entries))
		for i, e := range v.Entries {
			if len(e.Key.Marks) > 0 {
				e.Key = w.scalar(e.Key, kinds.Text, "")
			}
			varied.Entries[i] = value.Entry{Key: e.Key, Value: w.tree(e.Value, at.Field(v.Entries[i].Key.Text), v.Entries[i].Key.Text)}
		}
	case value.Null:
		return v
	default:
		if len(v.Marks) == 0 && (!w.everyText || v.Kind != value.String) {
			return v
		}
		return w.scalar(v, at.Shape(), key)
	}
	return &varied
}

func (w *varier[P]) scalar(v *value.Value, shape kinds.Shape, key string) *value.Value {
	awaited := v.Marks.Names(value.Awaited)
	switch {
	case awaited != nil && w.vary == nil:
		w.errs = append(w.errs, diag.New(v.Place(), "%s is not known", strings.Join(awaited, ", ")).
			WithHint("run the step that gives it first; only a preview can do without"))
	case awaited != nil && (shape == kinds.Mapping || shape == kinds.List):
		w.errs = append(w.errs, &Deferred{awaited})
	}
	varied := &value.Value{Kind: v.Kind, Loose: v.Loose, Text: v.Text, File: v.File, Line: v.Line}
	if w.vary == nil {
		return varied
	}
	var text strings.Builder
	for _, part := range v.Pieces() {
		if len(part.Marks) > 0 || w.everyText && v.Kind == value.String {
			part.Text = w.vary(part, key, wantOf(shape, v))
		}
		text.WriteString(part.Text)
	}
	varied.Text = text.String()
	if w.standIns != nil && v.Kind == value.Unknown && varied.Text != "" {
		w.standIns[varied.Text] = awaited
	}
	if v.Kind == value.Unknown || varied.Text != v.Text && !readsAs(v.Kind, varied.Text) {
		varied.Kind, varied.Loose = value.String, true
	}
	return varied
}

func wantOf(shape kinds.Shape, v *value.Value) Want {
	switch shape {
	case kinds.Integer, kinds.IntOrText, kinds.CustomIntOrText, kinds.Quantity:
		return Integer
	case kinds.Float:
		return Float
	case kinds.Boolean:
		return Boolean
	}
	switch {
	case shape == kinds.Text:
		return Text
	case v.Kind == value.Bool:
		return Boolean
	case v.Kind == value.Number && strings.Contains(v.Text, "."):
		return Float
	case v.Kind == value.Number:
		return Integer
	}
	return Text
}

// readsAs reports whether text can stand for a scalar of the kind.
func readsAs(kind value.Kind, text string) bool {
	switch kind {
	case value.Bool:
		return text == "true" || text == "false"
	case value.Number:
		_, err := strconv.ParseFloat(text, 64)
		return err == nil && strings.Trim(text, "0123456789.-+eE") == ""
	}
	return true
}
