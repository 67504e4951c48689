# The fields of a RecurringJob or a RunRequest that name other objects, and follow when Kustomize renames those.
nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - {group: recur.dev, kind: RecurringJob, path: spec/jobTemplate/spec/template/spec/containers/env/valueFrom/configMapKeyRef/name}
      - {group: recur.dev, kind: RecurringJob, path: spec/jobTemplate/spec/template/spec/containers/envFrom/configMapRef/name}
      - {group: recur.dev, kind: RecurringJob, path: spec/jobTemplate/spec/template/spec/initContainers/env/valueFrom/configMapKeyRef/name}
      - {group: recur.dev, kind: RecurringJob, path: spec/jobTemplate/spec/template/spec/initContainers/envFrom/configMapRef/name}
      - {group: recur.dev, kind: RecurringJob, path: spec/jobTemplate/spec/template/spec/volumes/configMap/name}
      - {group: recur.dev, kind: RecurringJob, path: spec/jobTemplate/spec/template/spec/volumes/projected/sources/configMap/name}
  - kind: Secret
    fieldSpecs:
      - {group: recur.dev, kind: RecurringJob, path: spec/http/urlFrom/secretKeyRef/name}
      - {group: recur.dev, kind: RecurringJob, path: spec/http/headers/valueFrom/secretKeyRef/name}
      - {group: recur.dev, kind: RecurringJob, path: spec/http/auth/basic/secretRef/name}
      - {group: recur.dev, kind: RecurringJob, path: spec/http/auth/oauth2/clientIdFrom/secretKeyRef/name}
      - {group: recur.dev, kind: RecurringJob, path: spec/http/auth/oauth2/clientSecretRef/name}
      - {group: recur.dev, kind: RecurringJob, path: spec/http/signingSecretRef/name}
      - {group: recur.dev, kind: RecurringJob, path: spec/http/tls/caSecretRef/name}
      - {group: recur.dev, kind: RecurringJob, path: spec/http/tls/clientCertSecretRef/name}
      - {group: recur.dev, kind: RecurringJob, path: spec/jobTemplate/spec/template/spec/containers/env/valueFrom/secretKeyRef/name}
      - {group: recur.dev, kind: RecurringJob, path: spec/jobTemplate/spec/template/spec/containers/envFrom/secretRef/name}
      - {group: recur.dev, kind: RecurringJob, path: spec/jobTemplate/spec/template/spec/initContainers/env/valueFrom/secretKeyRef/name}
      - {group: recur.dev, kind: RecurringJob, path: spec/jobTemplate/spec/template/spec/initContainers/envFrom/secretRef/name}
      - {group: recur.dev, kind: RecurringJob, path: spec/jobTemplate/spec/template/spec/volumes/secret/secretName}
      - {group: recur.dev, kind: RecurringJob, path: spec/jobTemplate/spec/template/spec/volumes/projected/sources/secret/name}
      - {group: recur.dev, kind: RecurringJob, path: spec/jobTemplate/spec/template/spec/imagePullSecrets/name}
  - kind: ServiceAccount
    fieldSpecs:
      - {group: recur.dev, kind: RecurringJob, path: spec/http/auth/serviceAccountToken/serviceAccountName}
      - {group: recur.dev, kind: RecurringJob, path: spec/resource/serviceAccountName}
      - {group: recur.dev, kind: RecurringJob, path: spec/patch/serviceAccountName}
      - {group: recur.dev, kind: RecurringJob, path: spec/jobTemplate/spec/template/spec/serviceAccountName}
  - kind: PersistentVolumeClaim
    fieldSpecs:
      - {group: recur.dev, kind: RecurringJob, path: spec/jobTemplate/spec/template/spec/volumes/persistentVolumeClaim/claimName}
  - kind: PriorityClass
    fieldSpecs:
      - {group: recur.dev, kind: RecurringJob, path: spec/jobTemplate/spec/template/spec/priorityClassName}
  - kind: Calendar
    fieldSpecs:
      - {group: recur.dev, kind: RecurringJob, path: spec/calendars/name}
  - kind: RunQueue
    fieldSpecs:
      - {group: recur.dev, kind: RecurringJob, path: spec/queue}
  - kind: RecurringJob
    fieldSpecs:
      - {group: recur.dev, kind: RunRequest, path: spec/job}
  - kind: Deployment
    fieldSpecs:
      - {group: recur.dev, kind: RecurringJob, path: spec/patch/target/name}
  - kind: StatefulSet
    fieldSpecs:
      - {group: recur.dev, kind: RecurringJob, path: spec/patch/target/name}
  - kind: DaemonSet
    fieldSpecs:
      - {group: recur.dev, kind: RecurringJob, path: spec/patch/target/name}
