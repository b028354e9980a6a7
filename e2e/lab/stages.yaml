# What kwok does in place of a kubelet and a cloud. simulate.go fills in the two variables.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: node-joins
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
      - {key: .status.addresses, operator: DoesNotExist}
  next:
    statusTemplate: |
      addresses: [{type: InternalIP, address: 127.0.0.1}]
      daemonEndpoints: {kubeletEndpoint: {Port: $KUBELET_PORT}}
      conditions: [{type: Ready, status: "True", reason: Simulated, lastHeartbeatTime: {{ Now | Quote }}}]
      capacity: &room {pods: "50000", cpu: "50000", memory: 500Ti, ephemeral-storage: 500Ti}
      allocatable: *room
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-works
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .status.startTime // .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: '.spec.containers[].image | select(contains("never-ready") or contains("crashes"))', operator: DoesNotExist}
  delay: {durationMilliseconds: $POD_DELAY}
  next:
    statusTemplate: |
      {{ $now := Now | Quote }}{{ $serves := eq .spec.restartPolicy "Always" }}
      startTime: {{ $now }}
      phase: {{ if $serves }}Running{{ else }}Succeeded{{ end }}
      conditions: [{type: Ready, status: "{{ if $serves }}True{{ else }}False{{ end }}", lastTransitionTime: {{ $now }}}]
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ Quote .name }}
        image: {{ Quote .image }}
        ready: {{ $serves }}
        {{ if $serves }}
        state: {running: {startedAt: {{ $now }}}}
        {{ else }}
        state: {terminated: {reason: Completed, exitCode: 0, startedAt: {{ $now }}, finishedAt: {{ $now }}}}
        {{ end }}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-has-no-image
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .status.startTime // .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: '.spec.containers[].image | select(contains("never-ready"))', operator: Exists}
  delay: {durationMilliseconds: $POD_DELAY}
  next:
    event: {type: Warning, reason: Failed, message: "Failed to pull image: not found"}
    statusTemplate: |
      {{ $now := Now | Quote }}
      startTime: {{ $now }}
      conditions: [{type: Ready, status: "False", reason: ContainersNotReady, lastTransitionTime: {{ $now }}}]
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ Quote .name }}
        image: {{ Quote .image }}
        state: {waiting: {reason: ImagePullBackOff, message: {{ printf "Back-off pulling image %q" .image | Quote }}}}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-crashes
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .status.startTime // .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: '.spec.containers[].image | select(contains("crashes"))', operator: Exists}
  delay: {durationMilliseconds: $POD_DELAY}
  next:
    event: {type: Warning, reason: BackOff, message: Back-off restarting failed container}
    statusTemplate: |
      {{ $now := Now | Quote }}{{ $restarts := eq .spec.restartPolicy "Always" }}
      {{ $failure := printf "{terminated: {reason: Error, exitCode: 1, startedAt: %s, finishedAt: %s}}" $now $now }}
      startTime: {{ $now }}
      phase: {{ if $restarts }}Running{{ else }}Failed{{ end }}
      conditions: [{type: Ready, status: "False", reason: ContainersNotReady, lastTransitionTime: {{ $now }}}]
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ Quote .name }}
        image: {{ Quote .image }}
        {{ if $restarts }}
        restartCount: 12
        state: {waiting: {reason: CrashLoopBackOff, message: back-off 5m0s restarting failed container}}
        lastState: {{ $failure }}
        {{ else }}
        state: {{ $failure }}
        {{ end }}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-stops
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: Exists}
  next:
    delete: true
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: cloud-assigns-address
spec:
  resourceRef: {apiGroup: v1, kind: Service}
  selector:
    matchExpressions:
      - {key: 'select(.spec.type == "LoadBalancer" and .status.loadBalancer.ingress[0].ip != (.spec.loadBalancerIP // .spec.clusterIP)) | .spec.type', operator: Exists}
  next:
    statusTemplate: |
      loadBalancer:
        ingress:
        - ip: {{ Quote (or .spec.loadBalancerIP .spec.clusterIP) }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: ClusterLogs
metadata:
  name: every-pod
spec:
  logs:
    - logsFile: pod.log
