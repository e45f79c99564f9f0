apiVersion: dapr.io/v1alpha1
kind: Subscription
metadata:
  name: sleep
spec:
  pubsubname: pubsub
  topic: quickstarts/sleep
  route: /sleep
scopes:
  - alarm
