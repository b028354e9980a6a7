package render

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"text/template"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/stowage-ci/stowage/internal/document"
	"github.com/stowage-ci/stowage/internal/value"
)

// spelled is a literal that templates compute with as Helm's reading of it, and print as it was written.
type spelled interface {
	fmt.Stringer
	plain() any
}

func plainLeaf(leaf any) any {
	if s, ok := leaf.(spelled); ok {
		return s.plain()
	}
	return leaf
}

// spelledNumber is a number such as 1.10 or 007.
type spelledNumber string

func (n spelledNumber) String() string { return string(n) }

func (n spelledNumber) plain() any {
	return document.NumberOf(&value.Value{Kind: value.Number, Text: string(n)})
}

// Format prints the spelling, but for the verbs that ask for a number.
func (n spelledNumber) Format(f fmt.State, verb rune) {
	operand := n.plain()
	if integer, ok := operand.(int64); ok && strings.ContainsRune("eEfFgG", verb) {
		operand = float64(integer)
	} else if strings.ContainsRune("svq", verb) {
		operand = string(n)
	}
	_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), operand) // Format has no way to fail.
}

// MarshalJSON keeps the spelling where JSON allows it.
func (n spelledNumber) MarshalJSON() ([]byte, error) {
	if json.Valid([]byte(n)) {
		return []byte(n), nil
	}
	return json.Marshal(n.plain())
}

// spelledZero is 0.0, which must be false in a template. A spelledNumber is text, and would be true.
type spelledZero float64

func (spelledZero) String() string { return "0.0" }

func (spelledZero) plain() any { return 0.0 }

// Format is that of any other spelled number.
func (z spelledZero) Format(f fmt.State, verb rune) { spelledNumber(z.String()).Format(f, verb) }

// MarshalJSON keeps the spelling.
func (z spelledZero) MarshalJSON() ([]byte, error) { return []byte(z.String()), nil }

// word is a boolean such as no or ON. Only a type of bool's kind can be false in a template, and it has no room for a
// spelling, so each pair of spellings is a type.
type word[S spellings] bool

type spellings interface{ pair() (yes, no string) }

func (w word[S]) plain() any { return bool(w) }

func (w word[S]) String() string {
	var s S
	yes, no := s.pair()
	if w {
		return yes
	}
	return no
}

type (
	lowerY    struct{}
	upperY    struct{}
	lowerYes  struct{}
	titleYes  struct{}
	upperYes  struct{}
	lowerOn   struct{}
	titleOn   struct{}
	upperOn   struct{}
	titleTrue struct{}
	upperTrue struct{}
)

func (lowerY) pair() (yes, no string)    { return "y", "n" }
func (upperY) pair() (yes, no string)    { return "Y", "N" }
func (lowerYes) pair() (yes, no string)  { return "yes", "no" }
func (titleYes) pair() (yes, no string)  { return "Yes", "No" }
func (upperYes) pair() (yes, no string)  { return "YES", "NO" }
func (lowerOn) pair() (yes, no string)   { return "on", "off" }
func (titleOn) pair() (yes, no string)   { return "On", "Off" }
func (upperOn) pair() (yes, no string)   { return "ON", "OFF" }
func (titleTrue) pair() (yes, no string) { return "True", "False" }
func (upperTrue) pair() (yes, no string) { return "TRUE", "FALSE" }

func spelledBool(v *value.Value) any {
	b := v.Truth()
	for _, candidate := range []spelled{
		word[lowerY](b), word[upperY](b), word[lowerYes](b), word[titleYes](b), word[upperYes](b),
		word[lowerOn](b), word[titleOn](b), word[upperOn](b), word[titleTrue](b), word[upperTrue](b),
	} {
		if candidate.String() == v.Text {
			return candidate
		}
	}
	return b
}

// arithmetic names the functions that would read a type they do not know as 0.
var arithmetic = strings.Fields(`int int64 float64 add add1 sub div mod mul add1f addf subf divf mulf max min biggest maxf minf
	ceil floor round`)

// addSpelledFuncs replaces the functions that must know about spelled values.
func addSpelledFuncs(funcs template.FuncMap) {
	for _, name := range arithmetic {
		funcs[name] = wrap(sprigFuncs()[name], func(call caller, args []reflect.Value) []reflect.Value {
			for i, arg := range args {
				if plain := mapLeaves(arg.Interface(), plainLeaf); plain != nil {
					args[i] = reflect.ValueOf(plain)
				}
			}
			return call(args)
		})
	}
	funcs["ternary"] = func(whenTrue, whenFalse, condition any) (any, error) {
		switch plainLeaf(condition) {
		case true:
			return whenTrue, nil
		case false:
			return whenFalse, nil
		}
		return nil, fmt.Errorf("wrong type for value; expected bool; got %T", condition)
	}
	funcs["mustToYaml"] = func(v any) (string, error) { return spelledYAML(v, yaml.Marshal) }
	// As in Helm, these two give "" for what cannot be written.
	funcs["toYaml"] = func(v any) string {
		text, _ := spelledYAML(v, yaml.Marshal)
		return text
	}
	funcs["toYamlPretty"] = func(v any) string {
		text, _ := spelledYAML(v, marshalPretty)
		return text
	}
}

const tokenPrefix = "stowageSpelled"

var token = regexp.MustCompile(tokenPrefix + `[0-9a-f]+`)

// spelledYAML writes spelled values as plain scalars. No encoder can be told to, so a word takes the place of each.
func spelledYAML(v any, marshal func(any) ([]byte, error)) (string, error) {
	text, err := marshal(mapLeaves(v, func(leaf any) any {
		if s, ok := leaf.(spelled); ok {
			return tokenPrefix + hex.EncodeToString([]byte(s.String()))
		}
		return leaf
	}))
	return token.ReplaceAllStringFunc(strings.TrimSuffix(string(text), "\n"), func(word string) string {
		spelling, _ := hex.DecodeString(word[len(tokenPrefix):]) // It was encoded above.
		return string(spelling)
	}), err
}

func marshalPretty(v any) ([]byte, error) {
	var text strings.Builder
	encoder := yamlv3.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(v)
	return []byte(text.String()), err
}
