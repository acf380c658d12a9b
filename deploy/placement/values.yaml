image:
  repository: placement  # build the Dockerfile, push it, and name it here
  tag: ""                # default: the chart's appVersion
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

logFormat: json

# For every pod.
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}
podSecurityContext: {}  # laid over runAsNonRoot and the default seccomp profile

# With the scheduler. A CRD that is there already, and is not this release's, is left alone. None is ever deleted.
crds:
  own: true
  standard: true  # where they are known to be absent. always: also from a bare `helm template`, which cannot know

# With the scheduler: adds to the built-in view and edit roles, and makes a role for inventory administrators.
userRoles: true

scheduler:
  enabled: true
  replicas: 2
  namespaces: []  # of the Placements to decide; empty: all
  selector: ""    # labels of the Placements to decide, as for kubectl
  registeredInventories: ["*"]  # where it may mark a silent agent's ClusterProfile Unknown; "*": everywhere
  leaseSeconds: 15
  extraArgs: []
  resources:
    requests: {cpu: 200m, memory: 256Mi}
    limits: {memory: 1536Mi}

argocd:
  enabled: false                 # the bridge: the plugin generator, refreshes and WorkloadReports
  namespace: argocd              # Argo CD's own
  tokenSecret: placement-tokens  # in the release's namespace; each key is a namespace, or _all
  tlsSecret: ""                  # of type kubernetes.io/tls; empty: plain HTTP
  clusterNameFormat: "{name}"
  kubeconfigSecret: ""           # with the key kubeconfig, for Argo CD's cluster; empty: Argo CD is on the hub
  refresh: true                  # false where the hub cannot reach that cluster; then there are no WorkloadReports either
  applicationSetNamespaces: []   # besides Argo CD's own
  replicas: 2
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 1Gi}
  networkPolicy:                 # admits only Argo CD's namespace, and monitoring.namespace
    enabled: true
    alsoFrom: []                 # NetworkPolicy peers, such as the ingress of an Argo CD outside the hub

inventory:
  enabled: false  # keeps ClusterProfiles. From argocd, it may read every Secret in argocd.namespace
  from: argocd    # or cluster-api
  into: fleet     # the inventory's namespace, which must exist
  probe: true     # with argocd: ask each cluster's API server for its health, so that it can fail over
  properties: {}  # the file of --properties
  replicas: 2
  leaseSeconds: 15
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}

# In a member cluster, with scheduler.enabled false.
agent:
  enabled: false
  cluster: ""               # NAMESPACE/NAME, as given to placement join
  hubSecret: placement-hub  # what placement join prints, in the release's namespace
  register: false           # true after placement join --register
  method: auto              # or requests, or placeholders
  provisioningClass: best-effort-atomic-scale-up.autoscaling.x-k8s.io
  parameters: {}
  renewals: 2
  maxPods: 1000             # held at once
  maxResources: {}          # held at once, such as {cpu: "500"}
  placeholderImage: busybox:stable
  unusableTaints: []
  nodeGroups: []            # for groups that have no node yet: {name, allocatable, labels, taints}
  statusConfigMap: kube-system/cluster-autoscaler-status  # empty: none is read
  karpenter: true
  clusterApi:
    enabled: true
    cluster: ""             # default: the one that the nodes name
    namespace: ""           # default: all
    managementSecret: ""    # with the key kubeconfig; empty: the objects are in the member
  replicas: 1
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 768Mi}

multikueue:
  enabled: false                 # the dispatcher; Kueue's multiKueue.dispatcherName must hand over to it
  kueueNamespace: kueue-system   # where the workers' ClusterProfiles are
  defaultTemplate: ""            # namespace/name, for Workloads whose labels and queues name none
  roundSize: 3                   # without any template: how many workers a round adds
  roundSeconds: 300              # and how long it lasts
  replicas: 2
  leaseSeconds: 15
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}

monitoring:
  serviceMonitor: false  # this and alerts need the Prometheus operator
  alerts: false
  namespace: monitoring  # Prometheus's own, which either of the above lets reach the bridge
  dashboard: false       # a ConfigMap for Grafana's sidecar
  labels: {}
