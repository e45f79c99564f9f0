# Without a policy, a subscription with a dead-letter topic makes one attempt.
apiVersion: dapr.io/v1alpha1
kind: Resiliency
metadata:
  name: retries
spec:
  policies:
    retries:
      twice: {policy: constant, duration: 10ms, maxRetries: 2}
      sometimes:
        policy: constant
        duration: 10ms
        maxRetries: 2
        matching: {httpStatusCodes: "429,500-502", gRPCStatusCodes: "14"}
  targets:
    components:
      pubsub:
        inbound: {retry: twice}
      picky:
        inbound: {retry: sometimes}
