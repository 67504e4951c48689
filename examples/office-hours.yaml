# Restarts a Deployment at noon, and scales it to zero for the night, with no kubectl pod.
apiVersion: recur.dev/v1
kind: RecurringJob
metadata:
  name: web-restart
spec:
  schedule: "0 12 * * MON-FRI"
  timeZone: Europe/Berlin
  patch:
    target: {apiVersion: apps/v1, kind: Deployment, name: web}
    merge:
      spec:
        template:
          metadata:
            annotations: {kubectl.kubernetes.io/restartedAt: $(RECUR_SCHEDULED_TIME)}
---
apiVersion: recur.dev/v1
kind: RecurringJob
metadata:
  name: web-down
spec:
  schedule: "0 20 * * MON-FRI"
  timeZone: Europe/Berlin
  patch:
    target: {apiVersion: apps/v1, kind: Deployment, name: web}
    subresource: scale
    merge: {spec: {replicas: 0}}
---
apiVersion: recur.dev/v1
kind: RecurringJob
metadata:
  name: web-up
spec:
  schedule: "0 7 * * MON-FRI"
  timeZone: Europe/Berlin
  patch:
    target: {apiVersion: apps/v1, kind: Deployment, name: web}
    subresource: scale
    merge: {spec: {replicas: 2}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: patch-web
rules:
  - {apiGroups: [apps], resources: [deployments, deployments/scale], resourceNames: [web], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: patch-web
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: patch-web}
subjects:
  - {kind: ServiceAccount, name: recur-runner}
