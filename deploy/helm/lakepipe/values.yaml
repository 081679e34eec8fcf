# docs/cluster.md shows an installation.
image:
  # Where you pushed the image that deploy/docker/Dockerfile builds.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullSecrets: []

# s3://bucket/prefix, gs://bucket/prefix or abfss://container@account.dfs.core.windows.net/prefix
warehouse: ""
s3:
  region: ""
  endpoint: ""

# The names of Secrets that you create.
secrets:
  # Its keys become variables: LAKEPIPE_STATE, LAKEPIPE_STATE_KEY, and any AWS_*, AZURE_* or LAKEPIPE_SECRET_*.
  environment: ""
  # Its key `tokens` is the token file.
  tokens: ""
  # Optional, of the type kubernetes.io/tls.
  tls: ""

# The virtual clusters that these nodes serve; all if empty.
vclusters: []
replicas: 3
memoryLimit: 1GB
resources:
  requests: { cpu: "1", memory: 1536Mi }
  limits: { memory: 1536Mi }
extraArgs: []

# Needs KEDA, and a Prometheus that scrapes the nodes.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 8
  prometheus: ""
  # A node's fair share of the lag. Keep it above what one node loads in a commit interval.
  offsetsPerNode: 20000000
  # Every node reports the whole cluster's lag, hence the max. More nodes would not help a flow that is not running.
  query: >-
    sum(max by (flow, kind) (lakepipe_flow_lag_offsets{job="lakepipe"}
    and ignoring (state) lakepipe_flow_state{state="running"} == 1))

serviceAccountName: ""
podAnnotations: {}
# Azure's workload identity needs azure.workload.identity/use: "true".
podLabels: {}
nodeSelector: {}
tolerations: []
