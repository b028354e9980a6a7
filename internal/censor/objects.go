package censor

import (
	"regexp"
	"slices"

	"github.com/stowage-ci/stowage/internal/object"
	"github.com/stowage-ci/stowage/internal/redact"
	"github.com/stowage-ci/stowage/internal/value"
)

// Change is an object before and after, either of which may be nil, with all that tells what to hide in them.
type Change struct {
	Before, After object.Object
	// Wanted is what the stack asks for. Masks are its masks, and OldMasks those of what the stack last applied.
	Wanted          object.Object
	Masks, OldMasks []object.Mask
	// Drifted says that others have changed the object since, so that a list's items may have moved.
	Drifted bool
}

// Objects of a change are printed with this after a hidden value that changes.
const changed = "  # changed"

// Hide returns the two sides with placeholders for all that the audience may not read.
func (c *Censor) Hide(change Change, audience Audience) (before, after object.Object) {
	h := hiding{
		Censor: c, Change: change, audience: audience,
		before: change.Before.Copy(), after: change.After.Copy(), texts: map[string]string{},
	}
	h.markUnknownDefaults()
	for _, mask := range h.withDefaults(change.Masks) {
		h.hide(mask, true)
	}
	for _, mask := range h.withDefaults(change.OldMasks) {
		h.hideOld(mask)
	}
	h.hideSecretData()
	h.hideCopies()
	return h.before, h.after
}

// HidesFromComments reports whether a comment must hide more of the change than a log.
func (c *Censor) HidesFromComments(change Change, logText string) bool {
	return slices.ContainsFunc(slices.Concat(change.Masks, change.OldMasks), func(m object.Mask) bool { return len(m.Steps) > 0 }) ||
		c.steps.Scrub(logText) != logText
}

type hiding struct {
	*Censor
	Change
	audience      Audience
	before, after object.Object
	// texts maps what has been hidden in one place to its label, so that it can be hidden wherever else it has got to.
	texts map[string]string
}

func (h *hiding) label(mask object.Mask) string {
	switch {
	case mask.Generated:
		return value.Generated
	case mask.Secret:
		return value.Hidden
	case h.audience == Comment && len(h.Unshown(mask.Steps)) > 0 && !isImage(mask.Path):
		return value.From(h.Unshown(mask.Steps))
	}
	return ""
}

func isImage(path object.Path) bool {
	n := len(path)
	return n >= 3 && path[n-1].Key == "image" && slices.Contains([]string{"containers", "initContainers", "ephemeralContainers"}, path[n-3].Key)
}

// hide puts the mask's label on the old side and, if both is set or the value stays the same, on the new side.
func (h *hiding) hide(mask object.Mask, both bool) {
	label := h.label(mask)
	if label == "" {
		return
	}
	if wanted, ok := h.Wanted.At(mask.Path); ok && both {
		h.remember(wanted, label)
	}
	old, had := h.Before.At(mask.Path)
	now, has := h.After.At(mask.Path)
	same := had && has && object.Equal(old, now)
	if had {
		h.before = h.put(h.before, h.Before.ByPosition(mask.Path), label, "")
		h.remember(old, label)
	}
	_, unknown := now.(object.Placeholder)
	hidesNew := both || same
	if !has || unknown || !hidesNew {
		return
	}
	suffix := ""
	if had && !same {
		suffix = changed
	}
	h.after = h.put(h.after, h.After.ByPosition(mask.Path), label, suffix)
}

func (h *hiding) put(o object.Object, path object.Path, label, suffix string) object.Object {
	if len(path) == 0 {
		return object.Object{"apiVersion": o["apiVersion"], "kind": o["kind"], "content": object.Placeholder(label + suffix)}
	}
	now, _ := o.At(path)
	if _, hidden := now.(object.Placeholder); !hidden {
		o.Overwrite(path, object.Placeholder(label+suffix))
	}
	return o
}

func (h *hiding) remember(hidden any, label string) {
	object.Leaves(hidden, func(leaf any) {
		if text, ok := leaf.(string); ok && len(text) >= redact.MinLength && h.texts[text] != value.Hidden {
			h.texts[text] = label
		}
	})
}

// copyLabel returns the label of a text that has been hidden elsewhere in the object, unless the stack itself has put it
// here in plain sight.
func (h *hiding) copyLabel(text string, path object.Path) (label string, isCopy bool) {
	label, isCopy = h.texts[text]
	if !isCopy || len(path) == 0 {
		return label, isCopy
	}
	wanted, _ := h.Wanted.At(path)
	isFrame := len(path) == 1 && (path[0].Key == "kind" || path[0].Key == "apiVersion")
	return label, wanted != text && !isFrame && (!isImage(path) || label == value.Hidden)
}

// hideOld hides a value that is no longer an input. Where its list may have shifted, any item may be the one, so all
// are hidden that the stack does not still have in plain sight.
func (h *hiding) hideOld(mask object.Mask) {
	h.hide(mask, false)
	anyItem := slices.Clone(mask.Path)
	for i, step := range anyItem {
		if step.Item && step.Name == "" {
			anyItem[i].Index = object.Every
		}
	}
	if !h.Drifted || slices.Equal(anyItem, mask.Path) {
		return
	}
	plain := h.Wanted.Find(anyItem)
	for _, field := range h.Before.Find(anyItem) {
		if !slices.ContainsFunc(plain, func(f object.Field) bool { return object.Equal(f.Value, field.Value) }) {
			mask.Path = field.Path
			h.hide(mask, false)
		}
	}
}

var manifestCopy = regexp.MustCompile(`\b(data|stringData)"?:\s*[{\n]`)

func (h *hiding) hideSecretData() {
	for _, o := range []object.Object{h.Before, h.After} {
		if !o.ID().Is(object.Secret) {
			continue
		}
		for _, section := range []string{"data", "stringData"} {
			for key := range o.Map(section) {
				h.hide(object.Mask{Path: object.Keys(section, key), Secret: true}, true)
			}
		}
		// Deployers keep a copy of the manifest in an annotation, and it may be an older one.
		for key, text := range o.TextMap("metadata", "annotations") {
			if manifestCopy.MatchString(text) {
				h.hide(object.Mask{Path: object.Keys("metadata", "annotations", key), Secret: true}, true)
			}
		}
	}
}

// hideCopies is the second net: it finds secrets by their text, wherever a webhook or a person has put them.
func (h *hiding) hideCopies() {
	safe := func(text string, path object.Path) string {
		switch label, isCopy := h.copyLabel(text, path); {
		case isCopy:
			return label
		case isImage(path):
			return h.Field(text, Log)
		}
		return h.Field(text, h.audience)
	}
	suspect := func(text string) bool { return safe(text, nil) != text }
	// Nothing is written until all is found, as a path may lead through a name that is a copy.
	var writes []func()
	replace := func(o object.Object, path object.Path, text string) {
		path = o.ByPosition(path)
		writes = append(writes, func() { o.Overwrite(path, text) })
	}
	for _, field := range h.after.TextsWhere(suspect) {
		text, _ := field.Value.(string)
		scrubbed := safe(text, field.Path)
		old, _ := h.before.At(field.Path)
		if oldText, ok := old.(string); ok && oldText != text && safe(oldText, field.Path) == scrubbed {
			scrubbed += changed
		}
		replace(h.after, field.Path, scrubbed)
	}
	for _, field := range h.before.TextsWhere(suspect) {
		text, _ := field.Value.(string)
		replace(h.before, field.Path, safe(text, field.Path))
	}
	for _, write := range writes {
		write()
	}
}
