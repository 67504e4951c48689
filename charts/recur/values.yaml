# A value that is not listed here is refused. docs/install.md has the common combinations.

# A released chart names its own image here. From a checkout, build the Dockerfile and name the result.
image:
  repository: docker.io/library/recur
  tag: "" # empty: the chart's appVersion
  digest: "" # sha256:..., to pin the image
  pullPolicy: IfNotPresent
imagePullSecrets: [] # [{name: my-registry}]; MongoDB's pod uses them too

# One replica fires jobs. The others stand by, so more of them add no throughput.
replicas: 2

# The operator's RECUR_* variables, in camel case. docs/operate.md describes each.
settings:
  # Empty serves every namespace. With a list, the operator gets Roles in those and no cluster-wide right.
  namespaces: []
  labelSelector: "" # serve only jobs with these labels, as in "shard=a"
  instance: "" # tells releases in one namespace apart: each needs its own Lease
  suspendAll: false # mirror jobs, but fire nothing
  allowNetworks: [] # private, loopback or link-local CIDRs that jobs may reach
  sharedNamespaces: [] # namespaces whose Services any job may reach
  drainTimeout: 150s # the pods' grace period is this plus 30 s
  resumeAfter: "" # for jobs that set none. Empty: 1m, doubling up to 15m. 0: until someone resumes them
  maxInFlight: 2000
  maxInFlightPerNamespace: 1000
  maxInFlightPerDestination: 500
  namespaceBudget: 600Mi # memory for one namespace's jobs and calendars: 100,000 short jobs
  historyRetention: 30d
  historyFailureRetention: 90d
  historyMaxBytes: 2Gi # at most half of mongodb.storage.size
  statusRate: 50
  maxJobMetrics: 1000
  logLevel: info

# docs/performance.md has the figures for larger fleets. A CPU limit would make bursts late.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}

# Lets a node drain take one replica at a time.
podDisruptionBudget:
  enabled: true

# A constraint without a labelSelector gets the one for the operator's pods.
topologySpreadConstraints:
  - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
  - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# Added to the fixed settings of the restricted profile.
podSecurityContext: {runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
# Leaves runAsUser, runAsGroup and fsGroup out of every pod, so that OpenShift can assign them.
openshift: false

# A mesh routes by the Host header, whatever address the operator has judged, so the pods opt out of sidecar
# injection. Enable this to allow a sidecar; the operator then checks Host too. See docs/security.md.
mesh:
  enabled: false

extraEnv: [] # such as HTTPS_PROXY and NO_PROXY; RECUR_* belongs under settings
extraVolumes: []
extraVolumeMounts: []

crds:
  # Upgraded with the release and kept when it goes. Only one release in a cluster may install them.
  install: true

serviceAccount:
  create: true
  name: "" # empty: named after the release
  annotations: {}

rbac:
  create: true # the operator's own roles and bindings
  # The ServiceAccounts, in any served namespace, that `resource` and `patch` jobs may run as, and whose
  # tokens `serviceAccountToken` may send. Empty allows none.
  runnerServiceAccounts: [recur-runner]
  userRoles: true # adds Recur's kinds to the cluster's view, edit and admin roles, and a role that only runs jobs

# A FlowSchema keeps the renewals of the leader's Lease from queueing in the API server behind new Jobs.
# It is cluster-scoped, so `auto` leaves it out of a release that has no other such object.
flowSchema: auto # or true, or false

# One MongoDB node. While it is down nothing fires, so production is better served by externalMongodb.
mongodb:
  enabled: true
  # Any image with mongod and mongosh. It is 7.0 because MongoDB 8 does not start on some kernels from 6.19.
  image: docker.io/library/mongo:7.0
  # Any image with python3. It is not Recur's, so that upgrading Recur does not restart MongoDB.
  passwordImage: docker.io/library/python:3.15-slim
  storage: # fixed once installed
    size: 8Gi
    className: "" # empty: the cluster's default
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 2Gi}
  networkPolicy:
    enabled: true # admits the operator's pods only
    extraPeers: [] # further NetworkPolicy peers, such as a backup job's podSelector
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  podSecurityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999}

# Your own MongoDB 7 or 8, with mongodb.enabled=false. Both Secrets are in the release's namespace.
externalMongodb:
  uriSecret:
    name: ""
    key: uri
  tlsSecret: "" # mounted at /etc/recur/mongodb, for the URI's tlsCAFile and tlsCertificateKeyFile

# These two need the Prometheus Operator. `labels` are what your Prometheus selects them by.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
alerts:
  enabled: false
  labels: {}
  ruleLabels: {} # added to every alert, for routing
  disabled: [] # names of alerts to leave out
  runbookUrl: "" # where you serve docs/monitor.md; each alert links to its entry

# A ConfigMap for Grafana's dashboard sidecar. One dashboard shows every release.
dashboard:
  enabled: true
  namespace: "" # empty: the release's
  labels: {grafana_dashboard: "1"}
  annotations: {}
