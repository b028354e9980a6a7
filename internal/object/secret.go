package object

import "encoding/base64"

// LastApplied is the annotation in which kubectl keeps a copy of the whole manifest, secrets included.
const LastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// SecretData returns the decoded values of a Secret, and nothing for any other object.
func (o Object) SecretData() []string {
	if !o.ID().Is(Secret) {
		return nil
	}
	var texts []string
	for _, text := range o.TextMap("data") {
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
			text = string(decoded)
		}
		texts = append(texts, text)
	}
	for _, text := range o.TextMap("stringData") {
		texts = append(texts, text)
	}
	return texts
}
