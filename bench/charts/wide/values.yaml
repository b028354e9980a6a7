services: 200
# Only the first service's ConfigMap holds it.
message: hello
