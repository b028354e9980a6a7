package stack

import (
	"maps"
	"slices"

	"github.com/stowage-ci/stowage/internal/cluster"
	"github.com/stowage-ci/stowage/internal/diag"
	"github.com/stowage-ci/stowage/internal/expr"
	"github.com/stowage-ci/stowage/internal/value"
)

const defaultCluster = "default"

// readClusters works in two rounds: what units read can be followed only once every cluster knows its units.
func (l *loader) readClusters() {
	s := l.stack
	written := s.root.child("clusters")
	if written.tree == nil {
		written.tree = value.NewMap(value.Field(defaultCluster, value.NewMap()))
	}
	var nodes []node
	nodes, s.clusterNames = l.members(written, s.top)
	if len(nodes) == 0 && s.clusterNames.complete {
		l.fail(diag.New(written.place, "clusters is empty").WithHint("name a cluster, or leave the key out to use the run's kubeconfig"))
	}
	chosen := s.request.Options.Clusters
	l.checkOption("cluster", chosen, s.clusterNames)
	for _, n := range nodes {
		c := &Cluster{Name: n.name, Place: n.place, stack: s, selected: len(chosen) == 0 || slices.Contains(chosen, n.name)}
		c.Place.Cluster = c.Name
		l.openCluster(c, n)
		s.Clusters = append(s.Clusters, c)
	}
	l.checkWrittenNames()
	for _, c := range s.Clusters {
		l.declareUnits(c)
	}
	s.pendingClusters = s.clustersContext(nil)
	for _, c := range s.Clusters {
		p := c.progress(nil, false)
		l.checkCluster(c, p)
		l.checkUnits(c, p)
	}
	var err error
	s.Clusters, err = inOrder(s.Clusters, "clusters")
	l.fail(err)
}

func (l *loader) openCluster(c *Cluster, n node) {
	r := reader{excused: l.excused}
	c.node = r.open(n, c.stack.top)
	if c.node.tree.Kind != value.Map {
		r.known(n.place, "cluster "+c.Name, c.node.tree)
	}
	l.keep(c.selected, c.within(), &r)
	if !slices.ContainsFunc(expr.References(c.node.child("values").tree), isOfClusters) {
		c.values = c.evalValues(blind())
	}
}

// within is the place that a cluster adds to a problem. The only cluster of a stack needs no mention.
func (c *Cluster) within() diag.Place {
	if len(c.stack.clusterNames.all) < 2 {
		return diag.Place{}
	}
	return diag.Place{Cluster: c.Name}
}

// renders reports whether this run needs the cluster's units.
func (c *Cluster) renders() bool { return c.selected && !c.stack.request.RecordOnly }

// checkWrittenNames covers also the units and clusters that this run does not evaluate.
func (l *loader) checkWrittenNames() {
	s := l.stack
	for _, c := range s.Clusters {
		l.listed(c.node.child("needs"), "cluster", s.clusterNames)
	}
	for _, def := range s.units {
		l.listed(def.child("needs"), "unit", s.unitNames)
		l.listed(def.child("clusters"), "cluster", s.clusterNames)
	}
}

// checkCluster evaluates a cluster's own keys, and finds which clusters they need.
func (l *loader) checkCluster(c *Cluster, p progress) {
	s := l.stack
	keys := []node{c.node.child("kubeconfig"), c.node.child("context"), c.node.child("oidc"), c.node.child("values"), s.root.child("namespace")}
	scope, _ := c.scope(p)
	var check reader
	var reads []unitRef
	for _, n := range keys {
		reads = append(reads, check.follow(c, newReading(n), scope)...)
	}
	if check.problems != nil {
		p = blind() // The expressions would only repeat what is wrong with their references.
	}
	scope, r := c.scope(p)
	l.keep(c.renders(), c.within(), &reader{problems: r.excused})

	needs := c.node.child("needs")
	needs.tree = r.setting(needs, withoutOutputs(scope), s.request.Preview)
	c.Needs = r.listed(needs, "cluster", s.clusterNames)
	c.readsClusters = len(reads) > 0
	for _, read := range reads {
		c.Needs, c.Reads = appendNew(c.Needs, read.cluster), appendNew(c.Reads, read.cluster)
	}

	fields := c.connectionFields(r, scope)
	s.Secrets = append(s.Secrets, secretTexts(fields.context)...)
	s.Secrets = append(s.Secrets, secretTexts(fields.namespace)...)
	if v := fields.kubeconfig; v != nil && cluster.IsKubeconfigContent(v.Text) {
		l.kubeconfigOutputs = append(l.kubeconfigOutputs, v.Marks.Names(value.Step)...)
	} else {
		s.Secrets = append(s.Secrets, secretTexts(v)...)
	}
	l.keep(true, c.within(), &check)
	l.keep(c.selected, c.within(), r)
}

// withoutOutputs is the scope of the keys that decide the order, and so cannot wait for any unit.
func withoutOutputs(scope expr.Scope) expr.Scope {
	early := maps.Clone(scope)
	delete(early, "units")
	delete(early, "clusters")
	return early
}
