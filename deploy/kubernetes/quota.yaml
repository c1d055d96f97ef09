# A suggestion: fit the numbers to your cluster. A finished Job counts until it
# is deleted or its time to live has passed.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: cordon
  namespace: cordon
spec:
  hard:
    pods: "50"
    count/jobs.batch: "200"
    limits.cpu: "100"
    limits.memory: 200Gi
    limits.ephemeral-storage: 500Gi
