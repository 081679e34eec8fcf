apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "lakepipe.labels" . | nindent 4 }}
spec:
  selector: {{- include "lakepipe.labels" . | nindent 4 }}
  # Only the node that runs a statement can cancel it, or go on with its rows.
  sessionAffinity: ClientIP
  ports:
    - { name: http, port: 8640, targetPort: http }
    - { name: spark-connect, port: 15002, targetPort: spark-connect }
