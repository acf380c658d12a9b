{{/* Not in the chart's crds/ folder: Helm never upgrades those, and Argo CD applies them over a cluster manager's. */}}

{{/* "true" if this release made the live CRD `there`. */}}
{{- define "placement.crd.isOurs" -}}
{{- $annotations := dig "metadata" "annotations" dict .there }}
{{- if and (eq (get $annotations "meta.helm.sh/release-name") .release.Name) (eq (get $annotations "meta.helm.sh/release-namespace") .release.Namespace) }}true{{ end }}
{{- end }}

{{/* "true" if something but Helm has written a live CRD's spec. Helm's annotations outlast such a takeover. */}}
{{- define "placement.crd.isTakenOver" -}}
{{- range dig "metadata" "managedFields" list . }}
{{- if and (hasKey (.fieldsV1 | default dict) "f:spec") (not (contains "helm" .manager)) }}true{{ end }}
{{- end }}
{{- end }}

{{- if .Values.scheduler.enabled }}
{{- $served := printf "%s " (join " " .Capabilities.APIVersions) }}
{{- /* Helm and Argo CD list the hub's kinds. A bare `helm template` lists none, so it cannot show that one is absent. */}}
{{- $knowsKinds := .Capabilities.APIVersions.Has "apiextensions.k8s.io/v1/CustomResourceDefinition" }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $own := eq $crd.spec.group "placement.multicluster.dev" }}
{{- $setting := ternary $.Values.crds.own $.Values.crds.standard $own }}
{{- if $setting }}
{{- $there := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $annotations := dict
  "helm.sh/resource-policy" "keep"
  "argocd.argoproj.io/sync-options" "Prune=false,Delete=false"
  "kustomize.toolkit.fluxcd.io/prune" "disabled"
}}
{{- $wanted := false }}
{{- if $there }}
  {{- $ours := include "placement.crd.isOurs" (dict "there" $there "release" $.Release) }}
  {{- $wanted = and $ours (or $own (not (include "placement.crd.isTakenOver" $there))) }}
{{- else if or $own (eq (toString $setting) "always") }}
  {{- $wanted = true }}
{{- else if and $knowsKinds (not (regexMatch (printf "%s/\\w+/%s " $crd.spec.group $crd.spec.names.kind) $served)) }}
  {{- $wanted = true }}
  {{- if lookup "v1" "Namespace" "" "kube-system" }}
    {{- /* A hook stays out of the release, so no upgrade or rollback touches the CRD once a cluster manager has it. */}}
    {{- $_ := set $annotations "helm.sh/hook" "pre-install,pre-upgrade" }}
  {{- else }}
    {{- /* Argo CD deletes hooks, so it gets none. Its next rendering lacks the CRD, which must not count as drift. */}}
    {{- $_ := set $annotations "argocd.argoproj.io/compare-options" "IgnoreExtraneous" }}
  {{- end }}
{{- end }}
{{- if $wanted }}
{{- $_ := set $crd.metadata "annotations" (merge $annotations ($crd.metadata.annotations | default dict)) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
