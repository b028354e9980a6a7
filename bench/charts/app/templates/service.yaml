apiVersion: v1
kind: Service
metadata:
  {{- include "app.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "app.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
