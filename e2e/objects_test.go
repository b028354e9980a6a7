package e2e

import "fmt"

// These give manifests of small objects. Their last argument is more YAML, in flow style, for the place that is named.

func configMap(name, data string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {%s}", name, data)
}

func secret(name, stringData string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: %s}\nstringData: {%s}", name, stringData)
}

func deployment(name, image, spec, container string) string {
	return fmt.Sprintf(`
		apiVersion: apps/v1
		kind: Deployment
		metadata: {name: %[1]s}
		spec: {
		  selector: {matchLabels: {app: %[1]s}},
		  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: "%[2]s", %[4]s}]}},
		  %[3]s }`, name, image, spec, container)
}

func service(name, spec string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Service\nmetadata: {name: %[1]s}\nspec: {selector: {app: %[1]s}, ports: [{port: 80}], %[2]s}", name, spec)
}

func job(name, image, spec, annotations string) string {
	return fmt.Sprintf(`
		apiVersion: batch/v1
		kind: Job
		metadata: {name: %s, annotations: {%[4]s}}
		spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, image: "%[2]s"}]}}, %[3]s}`, name, image, spec, annotations)
}

// claim is of a class that binds on first use, so it is ready as it is. Its stack needs storageClass too.
func claim(name, annotations string) string {
	return fmt.Sprintf(`
		apiVersion: v1
		kind: PersistentVolumeClaim
		metadata: {name: %s, annotations: {%s}}
		spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`, name, annotations)
}

const storageClass = `
	apiVersion: storage.k8s.io/v1
	kind: StorageClass
	metadata: {name: $NS}
	provisioner: example.com/none
	volumeBindingMode: WaitForFirstConsumer`

// widgetCRD defines Widget in a group of the project's own.
func widgetCRD(specProperties string) string {
	return fmt.Sprintf(`
		apiVersion: apiextensions.k8s.io/v1
		kind: CustomResourceDefinition
		metadata: {name: widgets.$NS.example.com}
		spec:
		  group: $NS.example.com
		  scope: Namespaced
		  names: {kind: Widget, plural: widgets}
		  versions:
		    - name: v1
		      served: true
		      storage: true
		      subresources: {status: {}}
		      schema:
		        openAPIV3Schema:
		          type: object
		          properties:
		            status: {type: object, properties: {observedGeneration: {type: string}}}
		            spec: {type: object, properties: {size: {type: integer}, %s}}`, specProperties)
}

func widget(name, spec string) string {
	return fmt.Sprintf("apiVersion: $NS.example.com/v1\nkind: Widget\nmetadata: {name: %s}\nspec: {%s}", name, spec)
}
