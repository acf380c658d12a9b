# One Application for each production cluster.
apiVersion: placement.multicluster.dev/v1alpha1
kind: Placement
metadata: {name: catalog, namespace: shop}
spec:
  select:
  - matchLabels: {env: prod}
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: catalog, namespace: argocd}
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  # Workloads outlive their Applications. Take this out when you trust the setup.
  syncPolicy: {preserveResourcesOnDeletion: true}
  generators:
  - plugin:
      configMapRef: {name: placement-shop}
      input: {parameters: {namespace: shop, placement: catalog}}
  template:
    metadata:
      name: catalog-{{.profileName}}
      # One cluster that fails to render stops the whole set, so a label that it may lack needs a default.
      labels: {region: '{{dig "region" "none" .labels}}'}
    spec:
      project: default
      source:
        repoURL: https://git.example/shop.git
        path: catalog
      destination: {name: "{{.clusterName}}", namespace: catalog}
      syncPolicy: {automated: {}}
