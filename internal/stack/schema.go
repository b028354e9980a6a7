package stack

import (
	"encoding/json"
)

// schema is the part of JSON Schema, draft 7, that the stack file needs.
type schema struct {
	Schema       string              `json:"$schema,omitempty"`
	Title        string              `json:"title,omitempty"`
	Description  string              `json:"description,omitempty"`
	Type         []string            `json:"type,omitempty"`
	Pattern      string              `json:"pattern,omitempty"`
	Properties   map[string]*schema  `json:"properties,omitempty"`
	Additional   json.Marshaler      `json:"additionalProperties,omitempty"`
	Required     []string            `json:"required,omitempty"`
	Dependencies map[string][]string `json:"dependencies,omitempty"`
	Items        *schema             `json:"items,omitempty"`
	If           *schema             `json:"if,omitempty"`
	Then         *schema             `json:"then,omitempty"`
	Else         *schema             `json:"else,omitempty"`
	OneOf        []*schema           `json:"oneOf,omitempty"`
}

// A pattern constrains only text, so these let text stand for another type when it holds an expression.
const (
	expressionPattern = `\$\{\{`
	booleanPattern    = expressionPattern + `|^(true|false)$`
)

// JSONSchema describes the stack file, for editors.
func JSONSchema() []byte {
	root := fileShape.schema()
	root.Schema, root.Title = "http://json-schema.org/draft-07/schema#", "Stowage stack file"
	root.Type, root.Pattern = []string{"object"}, ""
	data, _ := json.MarshalIndent(root, "", "  ") // It holds nothing that could fail to encode.
	return append(data, '\n')
}

func (s *shape) schema() *schema {
	out := &schema{Type: []string{"object", "string"}, Pattern: expressionPattern}
	switch s.form {
	case anything:
		return &schema{}
	case list:
		return s.listSchema()
	case text:
		out = &schema{Type: []string{"string", "number"}}
	case boolean:
		out = &schema{Type: []string{"boolean", "string"}, Pattern: booleanPattern}
	case documents:
		out = &schema{Type: []string{"string", "object", "array"}}
	case named:
		item, _ := json.Marshal(s.item.schema())
		out.Additional = json.RawMessage(item)
	case record:
		s.describeKeys(out)
	}
	if s.orBoolean {
		out.Type = append(out.Type, "boolean")
	}
	if !s.filled {
		out.Type = append(out.Type, "null")
	}
	return out
}

func (s *shape) listSchema() *schema {
	many := &schema{Type: []string{"array"}}
	if !s.filled {
		many.Type = append(many.Type, "null")
	}
	return &schema{If: many, Then: &schema{Items: s.item.schema()}, Else: s.item.schema()}
}

func (s *shape) describeKeys(out *schema) {
	out.Properties, out.Dependencies = map[string]*schema{}, map[string][]string{}
	out.Additional = json.RawMessage("false")
	out.Required = s.keyNames(func(k key) bool { return k.required })
	if s.orBoolean {
		out.Pattern = booleanPattern
	}
	var sources []*schema
	for _, k := range s.keys {
		out.Properties[k.name] = k.shape.schema()
		out.Properties[k.name].Description = k.doc
		if k.with != "" {
			out.Dependencies[k.name] = []string{k.with}
		}
		if k.source {
			sources = append(sources, &schema{Required: []string{k.name}})
		}
	}
	if sources != nil {
		out.If, out.Then = &schema{Type: []string{"object"}}, &schema{OneOf: sources}
	}
}
