# The namespace in which cordon's Jobs run. Keep nothing else in it: whoever may
# make a Job here can mount any Secret that is here.
apiVersion: v1
kind: Namespace
metadata:
  name: cordon
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/enforce-version: latest
    # Only pods are refused. This warns as soon as their Job is made.
    pod-security.kubernetes.io/warn: restricted
---
# The account that a pod gets when it names none. It is bound to no role.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: default
  namespace: cordon
automountServiceAccountToken: false
