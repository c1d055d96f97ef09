# kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Change this to install into another namespace.
namespace: cordon
resources:
  - namespace.yaml
  - rbac.yaml
  - network-policy.yaml
  - quota.yaml
