replicas: 1
image: example.com/app
message: hello
resources:
  requests: {cpu: 10m, memory: 16Mi}
