# Without a policy, a subscription with a dead-letter topic makes one attempt.
apiVersion: dapr.io/v1alpha1
kind: Resiliency
metadata:
  name: retries
spec:
  policies:
    retries:
      twice: {policy: constant, duration: 10ms, maxRetries: 2}
  targets:
    components:
      pubsub:
        inbound: {retry: twice}
