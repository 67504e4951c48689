{{- $selector := include "recur.selector" (list . "operator") | fromYaml -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "recur.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "recur.labels" (list . "operator") | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  # An old replica stops only when a new one is ready to take over.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata: {{- include "recur.podMetadata" (list . "operator" .Values) | nindent 6 }}
    spec:
      serviceAccountName: {{ include "recur.serviceAccountName" . | quote }}
      automountServiceAccountToken: true
      terminationGracePeriodSeconds: {{ add (include "recur.seconds" .Values.settings.drainTimeout) 30 }}
      {{- include "recur.pod" (list . .Values) | nindent 6 }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- /* Without matchLabelKeys, the pods that a rollout is about to stop would count. */}}
        {{- $own := dict "labelSelector" (dict "matchLabels" $selector) "matchLabelKeys" (list "pod-template-hash") }}
        {{- range . }}
        - {{ ternary . (merge (dict) . $own) (hasKey . "labelSelector") | toYaml | indent 10 | trim }}
        {{- end }}
      {{- end }}
      containers:
        - name: operator
          {{- with .Values.image }}
          image: {{ printf "%s:%s%s" .repository (.tag | default $.Chart.AppVersion) (and .digest (print "@" .digest)) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          command: [recur, operator]
          env:
            {{- if .Values.mongodb.enabled }}
            - {{ include "recur.mongodbPassword" (list . "MONGODB_PASSWORD" "-operator") }}
            - name: RECUR_MONGODB_URI
              value: mongodb://recur:$(MONGODB_PASSWORD)@{{ include "recur.mongodbName" . }}.{{ .Release.Namespace }}.svc:27017/recur?authSource=admin
            {{- else }}
            - name: RECUR_MONGODB_URI
              valueFrom:
                secretKeyRef: {{- toYaml .Values.externalMongodb.uriSecret | nindent 18 }}
            {{- end }}
            - name: RECUR_LISTEN
              value: ":8080"
            - name: RECUR_LEASE_NAMESPACE
              value: {{ .Release.Namespace | quote }}
            {{- if (.Values.mesh).enabled }}
            - {name: RECUR_MESH, value: "true"}
            {{- end }}
            {{- range $name, $value := .Values.settings }}
            {{- if kindIs "slice" $value }}{{ $value = join "," $value }}{{ end }}
            {{- if kindIs "float64" $value }}{{ $value = int64 $value }}{{ end }}
            {{- with toString $value }}
            - name: RECUR_{{ snakecase $name | upper }}
              value: {{ quote . }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080, protocol: TCP}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
            # A stalled process cannot drain, so waiting for it only delays the restart.
            terminationGracePeriodSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "recur.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.externalMongodb.tlsSecret }}
            - {name: mongodb-tls, mountPath: /etc/recur/mongodb, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        # In memory, because the keys of jobs' client certificates pass through it. It also holds CA bundles.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 64Mi}
        {{- with .Values.externalMongodb.tlsSecret }}
        - name: mongodb-tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
