tasks:
  - title: Read rows
    completed: true
  - title: Parse quotes
    description: Commas survive
    completed: false
    parallel_group: 1
  - title: Write docs
