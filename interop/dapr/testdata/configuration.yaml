apiVersion: dapr.io/v1alpha1
kind: Configuration
metadata:
  name: tests
spec:
  # Keeps a real daprd from announcing itself by multicast. No test resolves a name.
  nameResolution:
    component: nameformat
    configuration:
      format: "{appid}.localhost:0"
  tracing:
    samplingRate: "$TEST_SAMPLING_RATE"
