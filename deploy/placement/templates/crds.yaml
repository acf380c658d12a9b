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

{{/*
Helm deletes an object that leaves the release unless its live copy says keep, and a takeover can erase that.
A release lists a standard CRD only if an earlier chart made it, which was no sooner than it made its own CRDs.
*/}}
{{- define "placement.crd.refuseToLose" -}}
{{- $own := lookup .there.apiVersion .there.kind "" "placements.placement.multicluster.dev" }}
{{- $mayList := ne (dig "metadata" "annotations" "placement.multicluster.dev/lists-standard-crds" "" $own) "false" }}
{{- $kept := eq (dig "metadata" "annotations" "helm.sh/resource-policy" "" .there) "keep" }}
{{- if and $mayList (not $kept) (include "placement.crd.isOurs" (dict "there" $own "release" .release)) }}
{{- $earliest := toDate "2006-01-02T15:04:05Z" $own.metadata.creationTimestamp | dateModify "-10s" }}
{{- if (toDate "2006-01-02T15:04:05Z" .there.metadata.creationTimestamp).After $earliest }}
{{- fail (printf "this upgrade could delete a CRD and all its objects. First run: kubectl annotate crd %s helm.sh/resource-policy=keep" .there.metadata.name) }}
{{- end }}
{{- end }}
{{- end }}

{{- if .Values.scheduler.enabled }}
{{- $kept := dict
  "helm.sh/resource-policy" "keep"
  "argocd.argoproj.io/sync-options" "Prune=false,Delete=false"
  "kustomize.toolkit.fluxcd.io/prune" "disabled"
}}
{{- $listsStandard := false }}
{{- $listsOwn := false }}
{{- $served := printf "%s " (join " " .Capabilities.APIVersions) }}
{{- /* Helm and Argo CD list the hub's kinds. A bare `helm template` lists none, so it cannot show that one is absent. */}}
{{- $knowsKinds := .Capabilities.APIVersions.Has "apiextensions.k8s.io/v1/CustomResourceDefinition" }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $own := eq $crd.spec.group "placement.multicluster.dev" }}
{{- $setting := ternary $.Values.crds.own $.Values.crds.standard $own }}
{{- if $setting }}
{{- $there := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $annotations := deepCopy $kept }}
{{- $wanted := false }}
{{- if $there }}
  {{- $ours := include "placement.crd.isOurs" (dict "there" $there "release" $.Release) }}
  {{- $wanted = and $ours (or $own (not (include "placement.crd.isTakenOver" $there))) }}
  {{- if and (not $own) $wanted }}{{ $listsStandard = true }}{{ end }}
  {{- if not (or $own $wanted) }}{{ include "placement.crd.refuseToLose" (dict "there" $there "release" $.Release) }}{{ end }}
{{- else if $own }}
  {{- $wanted = true }}
{{- else if or (eq (toString $setting) "always") (and $knowsKinds (not (regexMatch (printf "%s/\\w+/%s " $crd.spec.group $crd.spec.names.kind) $served))) }}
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
{{- /* The standard CRDs' files sort first, so $listsStandard is complete by now. */}}
{{- if $own }}{{ $_ := set $annotations "placement.multicluster.dev/lists-standard-crds" (toString $listsStandard) }}{{ end }}
{{- if $own }}{{ $listsOwn = true }}{{ end }}
{{- $_ := set $crd.metadata "annotations" (merge $annotations ($crd.metadata.annotations | default dict)) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
{{- /* Kept as the CRDs are, since the release that a rollback restores may be older than these policies. */}}
{{- if $listsOwn }}
{{ include "placement.policy" (dict "root" $ "name" "crds" "file" "downgrade-policy.yaml" "annotations" $kept) }}
{{ include "placement.policy" (dict "root" $ "name" "nulls" "file" "null-policy.yaml" "annotations" $kept) }}
{{- end }}
{{- end }}
