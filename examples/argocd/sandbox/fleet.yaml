# An Argo CD as it is before the move: three clusters, at an address where nothing answers, and one ApplicationSet.
apiVersion: v1
kind: Namespace
metadata: {name: argocd}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default, namespace: argocd}
spec: {}
---
apiVersion: v1
kind: Secret
metadata:
  name: oslo
  namespace: argocd
  labels: {argocd.argoproj.io/secret-type: cluster, env: prod}
stringData: {name: "oslo", server: "https://127.0.0.1:1/oslo"}
---
apiVersion: v1
kind: Secret
metadata:
  name: eks
  namespace: argocd
  labels: {argocd.argoproj.io/secret-type: cluster, env: prod}
stringData: {name: "arn:aws:eks:eu-north-1:111122223333:cluster/shop", server: "https://127.0.0.1:1/eks"}
---
apiVersion: v1
kind: Secret
metadata:
  name: gke
  namespace: argocd
  labels: {argocd.argoproj.io/secret-type: cluster, env: dev}
stringData: {name: "gke_shop_europe-north1_dev", server: "https://127.0.0.1:1/gke"}
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: web, namespace: argocd}
spec:
  goTemplate: true
  syncPolicy: {preserveResourcesOnDeletion: true}
  generators:
  - clusters:
      selector:
        matchLabels: {env: prod}
  template:
    metadata:
      name: web-{{.nameNormalized}}
    spec:
      project: default
      source:
        repoURL: https://git.example/shop.git
        path: web
      destination: {name: "{{.name}}", namespace: web}
