{{- $ownClusterRole := and .Values.rbac.create (not .Values.settings.namespaces) }}
{{- $clusterScoped := or $ownClusterRole .Values.crds.install .Values.rbac.userRoles }}
{{- $wanted := toString .Values.flowSchema }}
{{- if or (eq $wanted "true") (and (ne $wanted "false") $clusterScoped) }}
# Otherwise all of a ServiceAccount's requests share one queue in the API server.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ include "recur.globalName" . }}
  labels: {{- include "recur.labels" (list . "operator") | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 250 # just after the control plane's own leader election
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: {{ include "recur.serviceAccountName" . | quote }}
            namespace: {{ .Release.Namespace | quote }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: [{{ .Release.Namespace | quote }}]
{{- end }}
