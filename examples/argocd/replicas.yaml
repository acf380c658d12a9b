# Twenty replicas, divided among the three clusters in eu-north. Each Application gets its share as a Helm value.
apiVersion: placement.multicluster.dev/v1alpha1
kind: Placement
metadata: {name: basket, namespace: shop}
spec:
  select:
  - matchLabels: {env: prod, region: eu-north}
  demand: {replicas: 20, distribution: Divide}
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: basket, namespace: argocd}
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  # Workloads outlive their Applications. Take this out when you trust the setup.
  syncPolicy: {preserveResourcesOnDeletion: true}
  generators:
  - plugin:
      configMapRef: {name: placement-shop}
      input: {parameters: {namespace: shop, placement: basket}}
  template:
    metadata:
      name: basket-{{.profileName}}
    spec:
      project: default
      source:
        repoURL: https://git.example/shop.git
        path: basket
        helm:
          parameters: [{name: replicaCount, value: "{{.replicas}}"}]
      destination: {name: "{{.clusterName}}", namespace: basket}
      syncPolicy: {automated: {}}
