# Keeps a real daprd from announcing itself by multicast. No test resolves a name.
apiVersion: dapr.io/v1alpha1
kind: Configuration
metadata:
  name: loopback
spec:
  nameResolution:
    component: nameformat
    configuration:
      format: "{appid}.localhost:0"
