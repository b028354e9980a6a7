package value

import (
	"strconv"
	"strings"
)

// ParseNumber reads a spelling as kubectl does: YAML 1.1, so 0440 is 288, and then JSON, so 1.0 is whole. The number
// is an int64 or a finite float64.
func ParseNumber(text string) (number any, ok bool) {
	if text == "" || !strings.Contains("0123456789+-.", text[:1]) {
		return nil, false
	}
	if text[0] != '.' {
		text = strings.ReplaceAll(text, "_", "")
	}
	if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return n, true
	}
	if n, err := strconv.ParseUint(text, 0, 64); err == nil {
		return float64(n), true
	}
	// ParseFloat also reads hexadecimal fractions and words such as -inf, which are text in YAML.
	if strings.Trim(text, "0123456789+-.eE_") != "" {
		return nil, false
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, false
	}
	if n, err := strconv.ParseInt(strconv.FormatFloat(f, 'f', -1, 64), 10, 64); err == nil {
		return n, true
	}
	return f, true
}
