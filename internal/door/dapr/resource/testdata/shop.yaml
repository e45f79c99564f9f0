apiVersion: dapr.io/v1alpha1
kind: Component
metadata:
  name: orders
spec:
  type: pubsub.redis
  version: v1
  initTimeout: 2s
  metadata:
    - name: redisHost
      value: "localhost:6379"
    - name: enableTLS
      value: "true"
    - name: redisDB
      value: "007"
    - name: release
      value: "1.10"
    - name: consumerID
      value: "{appID}-café"
    - name: publishingScopes
      value: "shop=paid, placed;audit="
---
apiVersion: dapr.io/v2alpha1
kind: Subscription
metadata:
  name: placed
spec:
  pubsubname: orders
  topic: placed
  deadLetterTopic: poison
  metadata:
    rawPayload: "true"
  routes:
    rules:
      - match: event.type == "rush"
        path: /rush
    default: /placed
  bulkSubscribe:
    enabled: true
    maxMessagesCount: 10
scopes:
  - shop
---
apiVersion: dapr.io/v1alpha1
kind: Resiliency
metadata:
  name: policies
spec:
  policies:
    timeouts:
      short: "1500"
    retries:
      thrice:
        policy: exponential
        maxRetries: 3
        matching:
          httpStatusCodes: "429,500-599"
    circuitBreakers:
      fuse:
        trip: consecutiveFailures > 2
  targets:
    components:
      orders:
        inbound:
          timeout: short
          retry: thrice
          circuitBreaker: fuse
