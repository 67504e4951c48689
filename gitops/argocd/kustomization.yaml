# Adds Recur's health checks and actions to argocd-cm. List this folder under `components` of the
# kustomization that installs Argo CD.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: argocd-cm
    behavior: merge
    options: {disableNameSuffixHash: true}
    files:
      - resource.customizations.health.recur.dev_RecurringJob=health.lua
      - resource.customizations.health.recur.dev_RunQueue=health-queue.lua
      - resource.customizations.health.recur.dev_RunRequest=health-request.lua
      - resource.customizations.actions.recur.dev_RecurringJob=actions.yaml
