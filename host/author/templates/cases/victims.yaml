# Run these with `apportion policy test cases.yaml`.
policy: {{name}}.wasm

cases:
  - name: the lowest priority goes first, then the least work lost
    candidates:
      - {name: important, priority: 10, age: 1m}
      - {name: old, age: 2h}
      - {name: young, age: 5m}
    expect: {order: [young, old, important]}

  - name: a setting chooses the label that protects
    settings: {label: keep}
    candidates:
      - {name: database, labels: {keep: true}}
      - {name: crunch}
    expect: {order: [crunch], protected: [database]}

  - name: a misspelt setting is refused
    settings: {lable: keep}
    expect: {refused: lable}

  - name: a protected job stays when a queue takes back its guarantee
    scenario:
      nodes:
        - {name: only, resources: {cpu: 2}}
      queues:
        - {name: batch}
        - {name: prod, resources: {guaranteed: {cpu: 1}}}
      jobs:
        - {name: crunch, queue: batch, resources: {cpu: 1}, duration: 2h}
        - {name: database, queue: batch, submit: 5m, resources: {cpu: 1}, duration: 2h, labels: {protected: true}}
        - {name: web, queue: prod, submit: 10m, resources: {cpu: 1}, duration: 1h}
    expect:
      preempted: [crunch]
      jobs:
        web: {wait: {max: 1m}}
