# The canary is synced first, then four clusters, then the rest.
# The ApplicationSet controller needs --enable-progressive-syncs.
apiVersion: placement.multicluster.dev/v1alpha1
kind: Placement
metadata: {name: checkout, namespace: shop}
spec:
  select:
  - matchLabels: {env: prod}
  groups:
  - {name: canary, match: {matchLabels: {ring: canary}}}
  groupSize: 4
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: checkout, namespace: argocd}
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  # Workloads outlive their Applications. Take this out when you trust the setup.
  syncPolicy: {preserveResourcesOnDeletion: true}
  generators:
  - plugin:
      configMapRef: {name: placement-shop}
      input: {parameters: {namespace: shop, placement: checkout}}
  strategy:
    type: RollingSync
    rollingSync:
      steps:
      - matchExpressions: [{key: wave, operator: In, values: ["0"]}]
      - matchExpressions: [{key: wave, operator: In, values: ["1"]}]
      # An Application that no step matches is never synced, so the last step takes all that are left.
      - matchExpressions: [{key: wave, operator: NotIn, values: ["0", "1"]}]
  template:
    metadata:
      name: checkout-{{.profileName}}
      labels: {wave: "{{.group}}"}
    spec:
      project: default
      source:
        repoURL: https://git.example/shop.git
        path: checkout
      destination: {name: "{{.clusterName}}", namespace: checkout}
