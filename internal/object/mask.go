package object

// Mask says that the field at Path must not be printed as it is, and why.
type Mask struct {
	Path Path `json:"path"`
	// Secret fields derive from a secret, and Generated ones from a chart's random numbers or clock.
	Secret    bool `json:"secret,omitempty"`
	Generated bool `json:"generated,omitempty"`
	// Steps names the step outputs that the field derives from. Logs print such a field, and comments do not.
	Steps []string `json:"steps,omitempty"`
	// Awaits names the unknown values that the field waits on. It is never stored, as no such field is ever written.
	Awaits []string `json:"-"`
}
