package cli

const rootHelp = `Stowage previews and deploys Helm charts, YAML and Kustomize to one Kubernetes cluster or many.
The stack file, stowage.yaml, says what goes where and in what order.

Start with "stowage preview", which writes nothing. The exit status is 0 for success and 1 for failure.`

var help = map[string]struct{ long, examples string }{
	"preview": {`Shows what apply would do, and writes nothing to any cluster.

Values that are not known yet read "(known after apply: ...)". With --detailed-exitcode,
the exit status is 2 when there are changes.`, `  stowage preview
  stowage preview --values '{version: v1.5.0}' --cluster canary
  stowage preview --unknown steps.infra -o markdown
  stowage preview --name web --chart ./chart --namespace web`},

	"apply": {`Brings each cluster to what the stack says. In order, it:

  1. renders and checks everything, and stops before any write if something is wrong;
  2. takes the stack's lock, and records what it is about to write;
  3. applies each object once what it needs is ready, and waits for it;
  4. deletes what has left the stack, unless it is protected;
  5. prints the stack's outputs.`, `  stowage apply
  stowage apply --steps steps.json --secrets secrets.yaml
  stowage preview --result-file plan.json && stowage apply --plan plan.json`},

	"destroy": {`Removes what the stack applied, in reverse order. Protected objects stay unless allowDelete names them.

On a terminal it shows what will go, and asks. Without one it does not ask.`, `  stowage destroy --dry-run
  stowage destroy --yes --cluster canary`},

	"status": {`Reports whether the stack's objects are healthy, and whether they have drifted. It writes nothing.

The exit status is 1 if anything is unhealthy, and with --detailed-exitcode 2 if anything has drifted.`, `  stowage status
  stowage status --detailed-exitcode -o json`},

	"render": {`Prints the stack's objects as YAML, with secret values hidden. It needs no cluster.`, `  stowage render --unit app
  stowage render --dir rendered`},

	"validate": {`Reads, renders and checks the stack, and reports all its problems at once. It needs no cluster.`, `  stowage validate
  stowage validate -f deploy/stowage.yaml`},

	"graph": {`Draws the order in which the stack is applied, and the reason for each wait. It needs no cluster.`, `  stowage graph
  stowage graph -o mermaid`},

	"lock": {`Pins the stack's remote charts, manifests and bases in a lock file beside the stack file.
Commit that file. From then on, a source that has changed is an error.`, `  stowage lock`},

	"report": {`Merges the result files of a matrix's legs into one report, and in a workflow into one comment.

A cluster that no file covers is shown as missing. The exit status is 1 if a leg failed or is missing.`, `  stowage report results/
  stowage report 'results/*.json' --cluster eu,us -o markdown`},
}
