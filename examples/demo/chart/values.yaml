replicas: 1
greeting: Hello
image:
  repository: docker.io/library/nginx
  tag: stable
