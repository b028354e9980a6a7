package source

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"oras.land/oras-go/v2/registry/remote/auth"
)

// Credential signs in to one host. Host has a port unless that is the scheme's default.
type Credential struct{ Host, Username, Password string }

// keychain holds credentials by host.
type keychain struct {
	byHost func() map[string]auth.Credential
}

func newKeychain(given []Credential, getenv func(string) string) *keychain {
	return &keychain{byHost: sync.OnceValue(func() map[string]auth.Credential {
		all := dockerCredentials(getenv)
		for _, c := range given {
			// A pull request from a fork gets empty secrets, and can still fetch what is public.
			if c.Password != "" {
				// Hosts that take a token as the password still want a user name, and ignore what it is.
				all[HostKey(c.Host)] = auth.Credential{Username: cmp.Or(c.Username, "x-access-token"), Password: c.Password}
			}
		}
		return all
	})}
}

// credential returns what may be sent to target on behalf of the source that the user named.
func (k *keychain) credential(source, target *url.URL) auth.Credential {
	switch {
	case target.Scheme == "http" && source.Scheme != "http":
		return auth.EmptyCredential
	case source.User != nil && hostOf(source) == hostOf(target):
		password, _ := source.User.Password()
		return auth.Credential{Username: source.User.Username(), Password: password}
	}
	return k.byHost()[hostOf(target)]
}

// HostKey returns what credentials are filed under. It accepts a host, or a URL on it as Docker's config has.
func HostKey(host string) string {
	if !strings.Contains(host, "://") {
		host = "https://" + host
	}
	u, err := url.Parse(host)
	if err != nil {
		return ""
	}
	return hostOf(u)
}

// dockerCredentials reads the auths of Docker's config. One that cannot be read gives none, as public sources need none.
func dockerCredentials(getenv func(string) string) map[string]auth.Credential {
	all := map[string]auth.Credential{}
	dir := getenv("DOCKER_CONFIG")
	if home := cmp.Or(getenv("HOME"), getenv("USERPROFILE")); dir == "" && home != "" {
		dir = filepath.Join(home, ".docker")
	}
	if dir == "" {
		return all
	}
	var config struct {
		Auths map[string]struct{ Auth, Username, Password, IdentityToken, RegistryToken string }
	}
	data, err := os.ReadFile(filepath.Join(dir, "config.json"))
	if err != nil || json.Unmarshal(decodeText(data), &config) != nil {
		return all
	}
	for _, host := range slices.Sorted(maps.Keys(config.Auths)) {
		entry := config.Auths[host]
		if pair, err := base64.StdEncoding.DecodeString(entry.Auth); err == nil && len(pair) > 0 {
			entry.Username, entry.Password, _ = strings.Cut(string(pair), ":")
		}
		c := auth.Credential{Username: entry.Username, Password: entry.Password, RefreshToken: entry.IdentityToken, AccessToken: entry.RegistryToken}
		if c != auth.EmptyCredential {
			all[HostKey(host)] = c
		}
	}
	return all
}

// authorizer picks the credentials for each request by its own host, so neither a redirect nor a URL in an index can
// carry one host's credentials to another.
type authorizer struct {
	keychain *keychain
	source   *url.URL
	next     http.RoundTripper
}

// RoundTrip implements http.RoundTripper.
func (a authorizer) RoundTrip(request *http.Request) (*http.Response, error) {
	if c := a.keychain.credential(a.source, request.URL); c.Username != "" || c.Password != "" {
		request = request.Clone(request.Context())
		request.SetBasicAuth(c.Username, c.Password)
	}
	return a.next.RoundTrip(request)
}
