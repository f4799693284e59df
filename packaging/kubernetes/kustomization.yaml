# kubectl apply -k packaging/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - sandboxes.yaml
  - server.yaml
images:
  - name: paddock
    newName: localhost/paddock # Where you have pushed the server's image.
    newTag: 0.1.0
configMapGenerator:
  - name: paddock
    namespace: paddock
    files: [config.ini]
