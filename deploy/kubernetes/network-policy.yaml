# A pod needs no network: its channel runs through the API server and the
# kubelet. A cluster whose network plugin lacks policies accepts this one and
# ignores it, so the guest closes the network itself as well.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all
  namespace: cordon
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
