{{/* Each of these takes a dict: root, the chart's context; name, the command and its key in the values. */}}

{{- define "placement.name" -}}
{{ printf "%s-%s" (.root.Release.Name | trunc 44 | trimSuffix "-") .name }}
{{- end }}

{{/* For cluster-wide objects, which two releases of one name must not share. */}}
{{- define "placement.globalName" -}}
{{ .root.Release.Namespace }}:{{ include "placement.name" . }}
{{- end }}

{{- define "placement.selector" -}}
app.kubernetes.io/name: placement
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .name }}
{{- end }}

{{- define "placement.metadata" -}}
name: {{ include "placement.name" . }}
namespace: {{ .namespace | default .root.Release.Namespace | quote }}
labels: {{- include "placement.selector" . | nindent 2 }}
{{- end }}

{{/* Grants `rules`, a string of YAML, to the component: in `namespace`, or without one everywhere. */}}
{{- define "placement.grant" -}}
{{- $kind := ternary "Role" "ClusterRole" (not (empty .namespace)) }}
{{- $name := printf "%s%s" (include "placement.globalName" .) (.suffix | default "") }}
{{- range $object := list $kind (printf "%sBinding" $kind) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $object }}
metadata:
  name: {{ $name | quote }}
  {{- with $.namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "placement.selector" $ | nindent 4 }}
{{- if eq $object $kind }}
rules: {{- $.rules | trim | nindent 0 }}
{{- else }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name | quote }}}
subjects:
- {kind: ServiceAccount, name: {{ include "placement.name" $ }}, namespace: {{ $.root.Release.Namespace | quote }}}
{{- end }}
{{- end }}
{{- end }}

{{- define "placement.leaseRules" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update]}
{{- end }}

{{- define "placement.leaseGrant" -}}
{{ include "placement.grant" (dict "root" .root "name" .name "namespace" .root.Release.Namespace "suffix" ":lease" "rules" (include "placement.leaseRules" .)) }}
{{- end }}

{{/* Account, Deployment, Service and disruption budget. Also takes args, secrets (mount name to Secret) and tls. */}}
{{- define "placement.component" -}}
{{- $all := .root.Values }}
{{- $own := get $all .name }}
{{- $scheme := ternary "HTTPS" "HTTP" (not (empty .tls)) }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "placement.metadata" . | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "placement.metadata" . | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels: {{- include "placement.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "placement.selector" . | nindent 8 }}
      annotations: {{ toJson $all.podAnnotations }}
    spec:
      serviceAccountName: {{ include "placement.name" . }}
      imagePullSecrets: {{ toJson $all.image.pullSecrets }}
      nodeSelector: {{ toJson $all.nodeSelector }}
      tolerations: {{ toJson $all.tolerations }}
      {{- with $all.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{- include "placement.selector" . | nindent 12 }}
      {{- /* No UID: the image names its own, and OpenShift refuses one outside the namespace's range. */}}
      {{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
      securityContext: {{ mergeOverwrite $restricted ($all.podSecurityContext | default dict) | toJson }}
      containers:
      - name: {{ .name }}
        {{- if $all.image.digest }}
        image: {{ printf "%s@%s" $all.image.repository $all.image.digest | quote }}
        {{- else }}
        image: {{ printf "%s:%s" $all.image.repository ($all.image.tag | default .root.Chart.AppVersion) | quote }}
        {{- end }}
        imagePullPolicy: {{ $all.image.pullPolicy }}
        args: {{ concat (list .name "--listen=:8080" (printf "--log-format=%s" $all.logFormat)) .args $own.extraArgs | toJson }}
        ports: [{name: http, containerPort: 8080}]
        startupProbe:
          httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
          periodSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
          periodSeconds: 5
          timeoutSeconds: 5
        resources: {{ toJson $own.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- range $mount, $_ := .secrets }}
        - {name: {{ $mount }}, mountPath: /etc/placement/{{ $mount }}, readOnly: true}
        {{- end }}
      volumes:
      # A kubeconfig's inline certificates pass through a temporary file.
      - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 8Mi}}
      {{- range $mount, $secret := .secrets }}
      - {name: {{ $mount }}, secret: {secretName: {{ $secret | quote }}}}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "placement.metadata" . | nindent 2 }}
spec:
  selector: {{- include "placement.selector" . | nindent 4 }}
  ports: [{name: http, port: 8080, targetPort: http}]
{{- if gt (int $own.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "placement.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "placement.selector" . | nindent 6 }}
{{- end }}
{{- if $all.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "placement.name" . }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{ merge (include "placement.selector" . | fromYaml) $all.monitoring.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "placement.selector" . | nindent 6 }}
  endpoints:
  - port: http
    {{- with .tls }}
    scheme: https
    tlsConfig:
      serverName: {{ include "placement.name" $ }}.{{ $.root.Release.Namespace }}.svc
      ca: {secret: {name: {{ . | quote }}, key: ca.crt}}
    {{- end }}
{{- end }}
{{- end }}
