goal: Ship
verify: "true"
protect: [README.md]
tasks:
  - {id: a, title: 파서, verify: echo fine}
  - Deploy
  - {title: Announce, needs: [2]}
  - Polish
