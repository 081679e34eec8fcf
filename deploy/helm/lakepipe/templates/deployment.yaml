{{- $tls := .Values.secrets.tls }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "lakepipe.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: {{- include "lakepipe.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "lakepipe.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      # A Service named lakepipe would otherwise set variables that start with LAKEPIPE_.
      enableServiceLinks: false
      # Time to commit the batches in hand.
      terminationGracePeriodSeconds: 90
      serviceAccountName: {{ .Values.serviceAccountName | default "default" | quote }}
      imagePullSecrets: {{- toYaml .Values.image.pullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "lakepipe.labels" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: lakepipe
          image: "{{ required "Set image.repository" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args:
            - serve
            - --log-format=json
            - --token-file=/etc/lakepipe/tokens/tokens
            - {{ print "--warehouse=" (required "Set warehouse to a prefix on S3, GCS or Azure" .Values.warehouse) | quote }}
            - {{ print "--memory-limit=" .Values.memoryLimit | quote }}
            {{- with .Values.s3.region }}
            - {{ print "--s3-region=" . | quote }}
            {{- end }}
            {{- with .Values.s3.endpoint }}
            - {{ print "--s3-endpoint=" . | quote }}
            {{- end }}
            {{- with .Values.vclusters }}
            - {{ print "--vclusters=" (join "," .) | quote }}
            {{- end }}
            - --cache-dir=/var/cache/lakepipe
            {{- if $tls }}
            - --tls-cert=/etc/lakepipe/tls/tls.crt
            - --tls-key=/etc/lakepipe/tls/tls.key
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- $environment := required "Set secrets.environment to a Secret that has LAKEPIPE_STATE" .Values.secrets.environment }}
          env:
            # Named, so that a pod does not start without it, as a lone server.
            - name: LAKEPIPE_STATE
              valueFrom:
                secretKeyRef: { name: {{ quote $environment }}, key: LAKEPIPE_STATE }
          envFrom:
            - secretRef: { name: {{ quote $environment }} }
          ports:
            - { name: http, containerPort: 8640 }
            - { name: spark-connect, containerPort: 15002 }
          startupProbe:
            {{- include "lakepipe.probe" (dict "path" "/healthz" "tls" $tls) | nindent 12 }}
            periodSeconds: 2
            failureThreshold: 60
          # Not /readyz: a restart does not help while PostgreSQL is away.
          livenessProbe:
            {{- include "lakepipe.probe" (dict "path" "/healthz" "tls" $tls) | nindent 12 }}
            failureThreshold: 12
          readinessProbe:
            {{- include "lakepipe.probe" (dict "path" "/readyz" "tls" $tls) | nindent 12 }}
            periodSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: cache, mountPath: /var/cache/lakepipe }
            - { name: tokens, mountPath: /etc/lakepipe/tokens, readOnly: true }
            {{- if $tls }}
            - { name: tls, mountPath: /etc/lakepipe/tls, readOnly: true }
            {{- end }}
      volumes:
        - name: cache
          emptyDir: {}
        - name: tokens
          secret:
            secretName: {{ required "Set secrets.tokens to a Secret whose key tokens is the token file" .Values.secrets.tokens | quote }}
        {{- if $tls }}
        - name: tls
          secret:
            secretName: {{ quote $tls }}
        {{- end }}
