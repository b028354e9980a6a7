package expr

import (
	"strings"

	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/value"
)

// Reference is a context path that an expression reads, up to its first star or computed index.
type Reference struct {
	// Path starts with the context's name in lower case. The rest is as written, and matches in any case.
	Path  []string
	Place diag.Place
}

// References lists the paths read anywhere in a tree, in the order written, even in branches that are never taken.
// It passes over expressions that do not parse, which Expand reports.
func References(v *value.Value) []Reference {
	var references []Reference
	v.Walk(func(scalar *value.Value) {
		if !isTemplate(scalar) {
			return
		}
		for _, expression, rest, found := cut(scalar.Text); found; _, expression, rest, found = cut(rest) {
			if root, err := parse(expression, nil); err == nil {
				references = appendReferences(references, root, scalar.Place())
			}
		}
	})
	return references
}

func appendReferences(references []Reference, n *node, place diag.Place) []Reference {
	if path := staticPath(n); path != nil {
		return append(references, Reference{path, place})
	}
	for _, operand := range n.operands {
		references = appendReferences(references, operand, place)
	}
	return references
}

// staticPath is nil unless n is a context followed only by literal indexes.
func staticPath(n *node) []string {
	if n.kind == contextNode {
		return []string{strings.ToLower(n.name)}
	}
	if n.kind == indexNode && n.operands[1].kind == literalNode {
		if parent := staticPath(n.operands[0]); parent != nil {
			return append(parent, toText(n.operands[1].literal))
		}
	}
	return nil
}
