{{/* What both pods have in common. Takes (list $ VALUES), where VALUES has the pod's own placement. */}}
{{- define "recur.pod" -}}
{{- $own := last . -}}
enableServiceLinks: false
securityContext:
  {{- $fixed := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
  {{- $given := $own.podSecurityContext | default dict }}
  {{- if (first .).Values.openshift }}{{ $given = omit $given "runAsUser" "runAsGroup" "fsGroup" }}{{ end }}
  {{- merge $fixed $given | toYaml | nindent 2 }}
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $own $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "recur.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{/* A variable that holds a password of the bundled MongoDB. Takes (list $ VARIABLE SECRET_SUFFIX). */}}
{{- define "recur.mongodbPassword" -}}
{name: {{ index . 1 }}, valueFrom: {secretKeyRef: {name: {{ include "recur.mongodbName" (first .) }}{{ last . }}, key: password}}}
{{- end }}

{{/* The labels and annotations that keep sidecars out of the pods. */}}
{{- define "recur.meshOptOut" -}}
{{- if (.Values.mesh).enabled -}}
{labels: {}, annotations: {}}
{{- else -}}
labels: {sidecar.istio.io/inject: "false", kuma.io/sidecar-injection: disabled}
annotations: {linkerd.io/inject: disabled, consul.hashicorp.com/connect-inject: "false"}
{{- end -}}
{{- end }}

{{/* A pod's metadata. Takes (list $ COMPONENT VALUES), where VALUES has its own labels and annotations. */}}
{{- define "recur.podMetadata" -}}
{{- $own := last . -}}
{{- $metadata := dict "labels" (include "recur.selector" (initial .) | fromYaml) "annotations" dict -}}
{{- $given := dict "labels" ($own.podLabels | default dict) "annotations" ($own.podAnnotations | default dict) -}}
{{- merge $metadata (deepCopy $given) (include "recur.meshOptOut" (first .) | fromYaml) | toYaml -}}
{{- end }}
