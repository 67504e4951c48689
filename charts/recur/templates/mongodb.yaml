{{- if .Values.mongodb.enabled }}
{{- $name := include "recur.mongodbName" . }}
{{- $mongodb := .Values.mongodb }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "recur.labels" (list . "mongodb") | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  # The ordered policy would never replace a pod that a wrong value keeps from starting.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "recur.selector" (list . "mongodb") | nindent 6 }}
  template:
    metadata: {{- include "recur.podMetadata" (list . "mongodb" $mongodb) | nindent 6 }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      {{- include "recur.pod" (list . $mongodb) | nindent 6 }}
      initContainers:
        - name: password
          image: {{ quote $mongodb.passwordImage }}
          command:
            - python3
            - -c
            - | {{- .Files.Get "files/create_passwords.py" | trim | nindent 14 }}
          args: [/var/run/account, {{ $name }}, {{ $name }}-operator, {{ $name }}-reader]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext: {{- include "recur.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: account, mountPath: /var/run/account, readOnly: true}
      containers:
        - name: mongod
          image: {{ quote $mongodb.image }}
          # The first password is mongod's key file, which signs in as __system whatever the volume holds.
          # So a new Secret or a restored volume can never lock the startup probe out.
          command:
            - sh
            - -ec
            - |
              umask 077
              printf %s "$MONGODB_PASSWORD" > /tmp/key
              # mongod would not start with this flag on a node that has IPv6 turned off.
              if [ -e /proc/net/if_inet6 ]; then set -- "$@" --ipv6; fi
              exec mongod --keyFile=/tmp/key "$@"
            - mongod
          args:
            - --dbpath=/data/db
            - --port=27017
            - --bind_ip_all
            - --nounixsocket
            - --quiet
            - --setParameter=enableLocalhostAuthBypass=false
            # By default every version of a document is kept for 300 s, for snapshot reads that Recur never makes.
            - --setParameter=minSnapshotHistoryWindowInSeconds=5
          env:
            - {{ include "recur.mongodbPassword" (list . "MONGODB_PASSWORD" "") }}
            - {{ include "recur.mongodbPassword" (list . "OPERATOR_PASSWORD" "-operator") }}
            - {{ include "recur.mongodbPassword" (list . "READER_PASSWORD" "-reader") }}
            - {name: HOME, value: /tmp} # for mongosh
          ports:
            - {name: mongodb, containerPort: 27017, protocol: TCP}
          # The pod is ready only once its users have their current passwords. mongod listens after it
          # has recovered, which no probe should cut short, so this one allows a day.
          startupProbe:
            exec:
              command:
                - mongosh
                - --quiet
                - --norc
                - --eval
                - | {{- .Files.Get "files/create_users.js" | trim | nindent 18 }}
            periodSeconds: 3
            timeoutSeconds: 60
            failureThreshold: 28800
          readinessProbe:
            tcpSocket: {port: mongodb}
            periodSeconds: 5
          resources: {{- toYaml $mongodb.resources | nindent 12 }}
          securityContext: {{- include "recur.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data/db}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 64Mi}
        # Mounted in the init container only.
        - name: account
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 600}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
              - downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $mongodb.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $mongodb.storage.size }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "recur.labels" (list . "mongodb") | nindent 4 }}
spec:
  selector: {{- include "recur.selector" (list . "mongodb") | nindent 4 }}
  ports:
    - {name: mongodb, port: 27017, targetPort: mongodb, protocol: TCP}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "recur.labels" (list . "mongodb") | nindent 4 }}
automountServiceAccountToken: false
{{- if .Values.rbac.create }}
{{- $rules := `- {apiGroups: [""], resources: [secrets], verbs: [create]}` }}
{{- include "recur.grant" (dict "root" . "component" "mongodb" "account" $name "name" $name "namespace" .Release.Namespace "rules" $rules) }}
{{- end }}
{{- if $mongodb.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "recur.labels" (list . "mongodb") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "recur.selector" (list . "mongodb") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {port: 27017, protocol: TCP}
      from:
        - podSelector:
            matchLabels: {{- include "recur.selector" (list . "operator") | nindent 14 }}
        {{- with $mongodb.networkPolicy.extraPeers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
