package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/valyala/fastjson"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/stowage-ci/stowage/internal/object"
)

// errMalformed stands in for the parsers' own errors, which quote their input.
var errMalformed = errors.New("its answer was cut short or malformed")

var parsers fastjson.ParserPool

// decodeObject gives the tree that Kubernetes' own JSON decoder would, in about two thirds of the time.
func decodeObject(data []byte) (object.Object, error) {
	parser := parsers.Get()
	defer parsers.Put(parser)
	root, err := parser.ParseBytes(data)
	if err != nil || root.Type() != fastjson.TypeObject {
		return nil, errMalformed
	}
	return mappingOf(root.GetObject()), nil
}

func mappingOf(fields *fastjson.Object) map[string]any {
	mapping := make(map[string]any, fields.Len())
	fields.Visit(func(key []byte, v *fastjson.Value) { mapping[string(key)] = treeOf(v) })
	return mapping
}

func treeOf(v *fastjson.Value) any {
	switch v.Type() {
	case fastjson.TypeObject:
		return mappingOf(v.GetObject())
	case fastjson.TypeArray:
		items := v.GetArray()
		list := make([]any, len(items))
		for i, item := range items {
			list[i] = treeOf(item)
		}
		return list
	case fastjson.TypeString:
		return string(v.GetStringBytes())
	case fastjson.TypeNumber:
		if n, err := v.Int64(); err == nil {
			return n
		}
		// fastjson's own floats can be off in the last digit. The server writes no number that strconv refuses.
		f, _ := strconv.ParseFloat(v.String(), 64)
		return f
	case fastjson.TypeTrue, fastjson.TypeFalse:
		return v.GetBool()
	default:
		return nil
	}
}

// message is a Kubernetes type with a generated protobuf decoder.
type message interface{ Unmarshal(data []byte) error }

var protobufMagic = []byte("k8s\x00")

// decodeMessage reads protobuf or JSON, whichever the server chose to send.
func decodeMessage(data []byte, into message) error {
	wrapped, isProtobuf := bytes.CutPrefix(data, protobufMagic)
	if !isProtobuf {
		return decodeStruct(data, into)
	}
	var envelope runtime.Unknown
	if envelope.Unmarshal(wrapped) != nil || envelope.Raw == nil || into.Unmarshal(envelope.Raw) != nil {
		return errMalformed
	}
	return nil
}

func decodeStruct(data []byte, into any) error {
	if json.Unmarshal(data, into) != nil {
		return errMalformed
	}
	return nil
}
