package taint

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/render"
	"github.com/stowage-ci/stowage/internal/value"
)

// decoy gives a text to render with in place of one that must not be printed.
type decoy func(text string) string

func (d decoy) of(text string, want render.Want) string {
	switch {
	case text == "":
		return text
	case want == render.Boolean && (&value.Value{Text: text}).Truth():
		return "false"
	case want == render.Boolean:
		return "true"
	case want != render.Text:
		return sameShape(text)
	}
	return d(text)
}

// opaque shares neither its length nor, if that can be, any character with the text. So no piece that a template cuts
// out of the text is the same in both renders.
func opaque(text string) string {
	const letters = "qzxjkvwbgpmcdhlrsu"
	lower := strings.ToLower(text)
	letter := max(0, strings.IndexFunc(letters, func(r rune) bool { return !strings.ContainsRune(lower, r) }))
	if len(text) == 12 {
		return strings.Repeat(letters[letter:letter+1], 16)
	}
	return strings.Repeat(letters[letter:letter+1], 12)
}

// sameShape changes every letter and digit and keeps the rest, for templates that parse the text.
func sameShape(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r >= '0' && r <= '9':
			return '1' + (r-'0')%9
		case unicode.IsUpper(r):
			return 'A' + (r-'A'+1)%26
		case unicode.IsLetter(r):
			return 'a' + (r-'a'+1)%26
		}
		return r
	}, text)
}

type keyed struct{ key, text string }

func (d *Draft) secretVariants(literals map[keyed]bool) (variants []variant) {
	if !d.source.Marks.Has(value.Secret) && len(literals) == 0 && !d.lookups.readSecrets() {
		return nil
	}
	for _, decoy := range []decoy{opaque, sameShape} {
		variants = append(variants, variant{
			lookup: d.lookups.recallWith(decoy),
			change: func(part value.Part, key string, want render.Want) (string, bool) {
				if part.Marks.Has(value.Awaited) || !part.Marks.Has(value.Secret) && !literals[keyed{key, part.Text}] {
					return "", false
				}
				return decoy.of(part.Text, want), true
			},
		})
	}
	return variants
}

func (e *examination) secretProbes() []*probe {
	variants := e.secretVariants(e.secretLiterals())
	if variants == nil {
		return nil
	}
	return []*probe{{mask: object.Mask{Secret: true}, variants: variants}}
}

var credentialKey = regexp.MustCompile(`(?i)pass|pwd|token|secret|key|credential|auth`)

// secretLiterals finds the chart values that nobody called secret, but that end up as a Secret's data. What else the
// chart makes of them, such as a checksum or a URL, derives from Secret data too.
func (e *examination) secretLiterals() map[keyed]bool {
	var data []string
	var names strings.Builder
	for _, o := range e.objects {
		data = append(data, o.Body.SecretData()...)
		names.WriteString(o.ID.Name + " " + o.ID.Namespace + " ")
	}
	literals := map[keyed]bool{}
	if len(data) == 0 || !e.source.IsChart {
		return literals
	}
	all := strings.Join(data, "\n")
	e.source.Texts(func(key, text string) {
		inSecret := len(text) >= 8 && slices.Contains(data, text) || len(text) >= 4 && credentialKey.MatchString(key) && strings.Contains(all, text)
		if inSecret && !strings.Contains(names.String(), text) {
			literals[keyed{key, text}] = true
		}
	})
	return literals
}

// withoutSecrets makes a render's error safe. A template can put any piece of a secret in its message, so a word of it
// is kept only if a render with decoys fails with that word too.
func (d *Draft) withoutSecrets(ctx context.Context, err error) error {
	variants := d.secretVariants(nil)
	if variants == nil || !render.InTemplate(err) {
		return err
	}
	d.base = nil
	var safe []string
	if _, decoyErr := d.renderVariant(ctx, variants[0]); decoyErr != nil {
		safe = strings.Fields(decoyErr.Error())
	}
	var all []error
	for _, problem := range diag.List(err) {
		words := strings.Fields(problem.Message)
		for i, word := range words {
			if !slices.Contains(safe, word) && !slices.Contains(safe, word+";") {
				words[i] = value.Hidden
			}
		}
		problem.Message = strings.Join(slices.Compact(words), " ")
		if safe == nil {
			problem.Message = "the template fails on a secret value, so its message is hidden"
		}
		all = append(all, problem)
	}
	return errors.Join(all...)
}
