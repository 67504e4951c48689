{{/* A role and its binding. Takes a dict of root, component, account, name, rules and, unless cluster-wide, namespace. */}}
{{- define "recur.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $metadata := pick . "name" "namespace" }}
{{- $_ := set $metadata "labels" (include "recur.labels" (list .root .component) | fromYaml) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote .account }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}

{{/* To tell which addresses belong to a namespace's Services. */}}
{{- define "recur.rules.services" }}
- {apiGroups: [""], resources: [services], verbs: [list]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
{{- end }}

{{- define "recur.rules.jobs" }}
- {apiGroups: [recur.dev], resources: [recurringjobs, runrequests], verbs: [get, list, watch, delete]}
- {apiGroups: [recur.dev], resources: [recurringjobs/status, runqueues/status, runrequests/status], verbs: [patch]}
- {apiGroups: [recur.dev], resources: [calendars, runqueues], verbs: [list, watch]}
- {apiGroups: [batch], resources: [jobs], verbs: [create, get, list, watch, delete]}
- {apiGroups: [""], resources: [events], verbs: [create, list]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: [""], resources: [secrets], verbs: [get]}
{{- /* A rule with no resourceNames would allow every name. */}}
{{- with .Values.rbac.runnerServiceAccounts }}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate], resourceNames: {{ toJson . }}}
- {apiGroups: [""], resources: [serviceaccounts/token], verbs: [create], resourceNames: {{ toJson . }}}
{{- end }}
{{- include "recur.rules.services" . }}
{{- end }}

{{- define "recur.rules.lease" }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, update], resourceNames: [{{ include "recur.instanceName" . }}]}
{{- end }}
