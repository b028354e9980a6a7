package github

import (
	"context"
	"fmt"
	"net/http"
	"time"

	api "github.com/google/go-github/v93/github"
)

const (
	actionsBot = "github-actions[bot]"
	pageSize   = 100
)

// posted is a comment that this token wrote.
type posted struct {
	id        int64
	url, body string
	marker    marker
}

// look finds the pull request and the token's login, unless they are known, and lists the comments afresh.
func (c *Commenter) look(ctx context.Context) (err error) {
	defer func() { c.lookedAt = time.Now() }()
	if c.number == 0 {
		if c.number, err = c.findPullRequest(ctx); err != nil || c.number == 0 {
			return err
		}
	}
	if c.login == "" {
		if c.login, err = c.viewer(ctx); err != nil {
			return err
		}
	}
	c.posted, err = c.listOwn(ctx)
	return err
}

func (c *Commenter) findPullRequest(ctx context.Context) (int, error) {
	run := c.config.Run
	pulls := c.client.PullRequests.ListPullRequestsWithCommitIter(ctx, run.Owner, run.Repo, run.Commit, &api.ListOptions{PerPage: pageSize})
	switch {
	case run.search == noSearch || run.Commit == "":
		return 0, nil
	case run.search == byOpenHead:
		pulls = c.client.PullRequests.ListIter(ctx, run.Owner, run.Repo, &api.PullRequestListOptions{ListOptions: api.ListOptions{PerPage: pageSize}})
	}
	// A commit is also part of every open pull request that was branched after it, and those are not about it.
	best := 0
	for pull, err := range pulls {
		switch {
		case err != nil:
			return 0, fmt.Errorf("finding the commit's pull request: %w", err)
		case pull.MergedAt != nil && pull.GetMergeCommitSHA() == run.Commit:
			return pull.GetNumber(), nil
		case pull.MergedAt != nil, best == 0 && pull.GetState() == "open" && pull.GetHead().GetSHA() == run.Commit:
			best = pull.GetNumber()
		}
	}
	return best, nil
}

// viewer asks whose token this is. GraphQL is the one API that tells for every kind of token.
// Where it is not on offer, the token is taken to be the workflow's own.
func (c *Commenter) viewer(ctx context.Context) (string, error) {
	if c.config.Run.GraphQLURL == "" {
		return actionsBot, nil
	}
	request, err := c.client.NewRequest(ctx, http.MethodPost, c.config.Run.GraphQLURL, map[string]string{"query": "query { viewer { login } }"})
	if err != nil {
		return "", fmt.Errorf("asking whose token this is: %w", err)
	}
	var reply struct {
		Data struct{ Viewer struct{ Login string } }
	}
	if _, err := c.client.Do(request, &reply); err != nil {
		if _, again := retryAfter(err, 0); again {
			return "", fmt.Errorf("asking whose token this is: %w", err)
		}
	}
	if reply.Data.Viewer.Login == "" {
		return actionsBot, nil
	}
	return reply.Data.Viewer.Login, nil
}

// listOwn returns the comments with a marker that this token wrote. Anyone can paste a marker.
func (c *Commenter) listOwn(ctx context.Context) ([]posted, error) {
	var own []posted
	run, paging := c.config.Run, &api.IssueListCommentsOptions{ListOptions: api.ListOptions{PerPage: pageSize}}
	for comment, err := range c.client.Issues.ListCommentsIter(ctx, run.Owner, run.Repo, c.number, paging) {
		if err != nil {
			return nil, fmt.Errorf("listing the comments: %w", err)
		}
		// GraphQL may leave the suffix off an app's name.
		author := comment.GetUser().GetLogin()
		if m, ok := parseMarker(comment.GetBody()); ok && (author == c.login || author == c.login+"[bot]") {
			own = append(own, posted{comment.GetID(), comment.GetHTMLURL(), comment.GetBody(), m})
		}
	}
	return own, nil
}
