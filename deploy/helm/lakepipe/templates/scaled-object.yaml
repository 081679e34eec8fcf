{{- with .Values.autoscaling }}
{{- if .enabled }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $.Release.Name | quote }}
  labels: {{- include "lakepipe.labels" $ | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ $.Release.Name | quote }}
  minReplicaCount: {{ .minReplicas }}
  maxReplicaCount: {{ .maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Each change makes every flow commit and share its partitions anew.
        scaleDown:
          stabilizationWindowSeconds: 900
          policies: [{ type: Pods, value: 1, periodSeconds: 300 }]
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "Set autoscaling.prometheus to its URL" .prometheus | quote }}
        query: {{ quote .query }}
        threshold: {{ .offsetsPerNode | int64 | quote }}
{{- end }}
{{- end }}
