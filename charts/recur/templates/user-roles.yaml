{{- if .Values.rbac.userRoles }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "recur.globalName" . }}.view
  labels:
    {{- include "recur.labels" (list . "users") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [recur.dev]
    resources: [recurringjobs, recurringjobs/status, calendars, runqueues, runrequests]
    verbs: [get, list, watch]
---
# Nobody may write status: the operator rebuilds its state from it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "recur.globalName" . }}.edit
  labels:
    {{- include "recur.labels" (list . "users") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [recur.dev]
    resources: [recurringjobs, calendars, runqueues, runrequests]
    verbs: [create, update, patch, delete, deletecollection]
---
# For those who may run, retry and cancel jobs, and may not change them. Bind it in a namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "recur.globalName" . }}.run
  labels: {{- include "recur.labels" (list . "users") | nindent 4 }}
rules:
  - apiGroups: [recur.dev]
    resources: [recurringjobs, calendars, runqueues, runrequests]
    verbs: [get, list, watch]
  - apiGroups: [recur.dev]
    resources: [runrequests]
    verbs: [create, delete]
{{- end }}
