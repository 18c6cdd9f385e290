goal: Ship the importer
tasks:
  - id: read
    title: Read rows
    done: true
  - id: parse
    title: Parse quotes
    details: Commas survive
    verify: pytest -q
    timeout: 10m
    needs: [read]
  - Write docs
