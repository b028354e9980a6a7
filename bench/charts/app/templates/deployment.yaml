apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "app.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # Helm 3's best case: with this it waits only for the ReplicaSet, and so may be spared a two-second poll.
  strategy:
    rollingUpdate: {maxUnavailable: 1}
  selector:
    matchLabels:
      {{- include "app.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "app.selector" . | nindent 8 }}
    spec:
      containers:
        - name: app
          image: {{ .Values.image }}:{{ .Chart.AppVersion }}
          env:
            - name: MESSAGE
              value: {{ .Values.message | quote }}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /ready, port: http}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
