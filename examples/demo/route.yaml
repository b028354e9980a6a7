apiVersion: demo.example.com/v1
kind: Route
metadata:
  name: shop
spec:
  host: ${{ cluster.name }}.${{ steps.infra.outputs.domain }}
  backend: http://${{ units.web.outputs.address }}
