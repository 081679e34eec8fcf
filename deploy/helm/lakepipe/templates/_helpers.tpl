{{- define "lakepipe.labels" -}}
app.kubernetes.io/name: lakepipe
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "lakepipe.probe" -}}
httpGet:
  path: {{ .path }}
  port: http
  scheme: {{ if .tls }}HTTPS{{ else }}HTTP{{ end }}
timeoutSeconds: 5
{{- end }}
