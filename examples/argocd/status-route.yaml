# With no bridge: Argo CD reads the Placement's status, which it can do only in its own namespace.
# The chart's argocd.statusRoute makes the ConfigMap and lets Argo CD list Placements.
apiVersion: placement.multicluster.dev/v1alpha1
kind: InventoryGrant
metadata: {name: argocd, namespace: fleet}
spec:
  namespaces: [argocd]
---
apiVersion: placement.multicluster.dev/v1alpha1
kind: Placement
metadata: {name: search, namespace: argocd}
spec:
  select:
  - matchLabels: {env: prod}
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: search, namespace: argocd}
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  # Workloads outlive their Applications. Take this out when you trust the setup.
  syncPolicy: {preserveResourcesOnDeletion: true}
  generators:
  - clusterDecisionResource: {configMapRef: placement-status, name: search, requeueAfterSeconds: 180}
  template:
    metadata:
      name: search-{{.clusterName}}
    spec:
      project: default
      source:
        repoURL: https://git.example/shop.git
        path: search
      destination: {name: "{{.clusterName}}", namespace: search}
      syncPolicy: {automated: {}}
