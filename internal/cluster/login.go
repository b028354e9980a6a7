package cluster

import (
	"cmp"
	"net/http"
	"os/exec"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"k8s.io/client-go/rest"

	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/login"
)

const (
	// renewalLead is how long before its expiry a token is replaced, unless that is more than half its life.
	renewalLead = time.Minute
	// assumedLife is for a token that does not say when it expires.
	assumedLife = 5 * time.Minute
)

// logIn arranges for tokens to be minted in this process where need be, and reports whether they can be renewed.
func (t Target) logIn(config *rest.Config) (renewable bool, err error) {
	stanza := config.ExecProvider
	switch {
	case t.Audience != "" && !rest.IsConfigTransportTLS(*config):
		return false, diag.New(diag.Place{}, "GitHub's token is not sent to a server without TLS").WithHint("use the server's https:// address")
	case t.Audience != "":
		t.mint(config, func() oauth2.TokenSource { return login.GitHubOIDC(t.Audience, t.Getenv) })
		return true, nil
	case config.AuthProvider != nil:
		return false, diag.New(diag.Place{}, "the kubeconfig's user has the auth-provider %s, which Kubernetes has replaced with exec stanzas", config.AuthProvider.Name).
			WithHint("write the kubeconfig again with an exec stanza or a token")
	case stanza == nil:
		return config.BearerTokenFile != "", nil
	}
	if _, err := exec.LookPath(stanza.Command); err == nil {
		return true, nil
	}
	if _, known := login.ForExec(stanza, t.Getenv); !known {
		return false, t.missingPlugin(stanza.Command)
	}
	config.ExecProvider = nil
	t.mint(config, func() oauth2.TokenSource {
		source, _ := login.ForExec(stanza, t.Getenv)
		return source
	})
	return true, nil
}

func (t Target) missingPlugin(command string) error {
	if t.inActionContainer() {
		return diag.New(diag.Place{}, "the kubeconfig logs in by running %s, which is not in the action's container; only the usual logins of EKS, GKE and AKS are built in", command).
			WithHint(useSetup)
	}
	return diag.New(diag.Place{}, "the kubeconfig logs in by running %s, which is not installed", command).WithHint("install it, or add its folder to PATH")
}

// mint makes requests carry a token that is kept until it nears its expiry or the server refuses it.
func (t Target) mint(config *rest.Config, newSource func() oauth2.TokenSource) {
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &minter{next: next, newSource: newSource, onSecret: t.OnSecret}
	})
}

type minter struct {
	next http.RoundTripper
	// newSource is called for each token, since a source that was used before may hand out the refused token again.
	newSource func() oauth2.TokenSource
	onSecret  func(string)

	mutex            sync.Mutex
	token            *oauth2.Token
	renewAt, expires time.Time
}

func (m *minter) RoundTrip(req *http.Request) (*http.Response, error) {
	token, err := m.current()
	if err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+token.AccessToken)
	response, err := m.next.RoundTrip(req)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		m.drop(token)
	}
	return response, err
}

func (m *minter) current() (*oauth2.Token, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.token != nil && time.Now().Before(m.renewAt) {
		return m.token, nil
	}
	token, err := m.newSource().Token()
	now := time.Now()
	switch {
	case err == nil:
		m.onSecret(token.AccessToken)
		m.token, m.expires = token, cmp.Or(token.Expiry, now.Add(assumedLife))
	case m.token == nil || now.After(m.expires):
		return nil, err
	}
	// After a renewal that failed, the old token serves on, and the next try is halfway to its end.
	m.renewAt = m.expires.Add(-min(renewalLead, m.expires.Sub(now)/2))
	return m.token, nil
}

// drop forgets a token, unless it has been replaced already: many requests are refused at once.
func (m *minter) drop(token *oauth2.Token) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.token == token {
		m.token = nil
	}
}
