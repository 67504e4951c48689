{{- /* Values that contradict each other. values.schema.json checks each value by itself. */ -}}
{{- $external := .Values.externalMongodb }}
{{- if .Values.mongodb.enabled }}
  {{- if $external.uriSecret.name }}
    {{- fail "externalMongodb.uriSecret.name is set while mongodb.enabled is true: set mongodb.enabled=false to use your own MongoDB" }}
  {{- end }}
  {{- if $external.tlsSecret }}
    {{- fail "externalMongodb.tlsSecret is set while mongodb.enabled is true: it is only for your own MongoDB" }}
  {{- end }}
  {{- $history := .Values.settings.historyMaxBytes }}
  {{- $volume := .Values.mongodb.storage.size }}
  {{- if gt (mul 2 (include "recur.bytes" $history)) (include "recur.bytes" $volume | int64) }}
    {{- fail (printf "settings.historyMaxBytes (%s) is over half of mongodb.storage.size (%s): indexes and the journal need the rest" $history $volume) }}
  {{- end }}
{{- else if not $external.uriSecret.name }}
  {{- fail "mongodb.enabled is false, so externalMongodb.uriSecret.name must name a Secret with MongoDB's URI" }}
{{- end }}

{{- if not .Values.serviceAccount.create }}
  {{- if not .Values.serviceAccount.name }}
    {{- fail "serviceAccount.create is false, so serviceAccount.name must name the ServiceAccount to use" }}
  {{- end }}
  {{- if .Values.serviceAccount.annotations }}
    {{- fail "serviceAccount.annotations is set while serviceAccount.create is false: annotate your own ServiceAccount" }}
  {{- end }}
{{- end }}

{{- if has (include "recur.serviceAccountName" .) .Values.rbac.runnerServiceAccounts }}
  {{- fail "rbac.runnerServiceAccounts names the operator's own ServiceAccount, whose rights no job may have" }}
{{- end }}

{{- range .Values.extraEnv }}
  {{- if or (hasPrefix "RECUR_" .name) (eq .name "MONGODB_PASSWORD") }}
    {{- fail (printf "extraEnv sets %s, which the chart sets: use settings or externalMongodb" .name) }}
  {{- end }}
{{- end }}

{{- range $label, $_ := include "recur.selector" (list . "operator") | fromYaml }}
  {{- if hasKey $.Values.podLabels $label }}
    {{- fail (printf "podLabels sets %s, by which the chart selects its pods" $label) }}
  {{- end }}
{{- end }}

{{- $alerts := list }}
{{- range (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
  {{- range .rules }}{{ $alerts = append $alerts .alert }}{{ end }}
{{- end }}
{{- range .Values.alerts.disabled }}
  {{- if not (has . $alerts) }}
    {{- fail (printf "alerts.disabled names %s, which is none of %s" . (join ", " $alerts)) }}
  {{- end }}
{{- end }}

{{- if not (.Values.mesh).enabled }}
  {{- $optOut := include "recur.meshOptOut" . | fromYaml }}
  {{- $given := merge dict .Values.podLabels .Values.podAnnotations }}
  {{- range $name, $value := merge $optOut.labels $optOut.annotations }}
    {{- if ne $value (get $given $name | default $value) }}
      {{- fail (printf "podLabels or podAnnotations sets %s, which asks for a sidecar: set mesh.enabled=true" $name) }}
    {{- end }}
  {{- end }}
{{- end }}
