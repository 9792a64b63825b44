# Run these with `apportion policy test cases.yaml`.
policy: {{name}}.wasm

cases:
  - name: whoever holds less of the cluster goes first
    capacity: {cpu: 10, memory: 100Gi}
    jobs:
      - {name: hungry, allocated: {cpu: 1, memory: 60Gi}}
      - {name: modest, allocated: {cpu: 3, memory: 10Gi}}
    expect: {order: [modest, hungry]}

  - name: a queue with more weight may hold more
    queues:
      - {name: research, allocated: {cpu: 20}}
      - {name: product, allocated: {cpu: 30}, weight: 2}
    expect: {order: [product, research]}

  - name: a setting chooses the label that goes first
    settings: {label: rush}
    jobs:
      - {name: report}
      - {name: hotfix, allocated: {cpu: 50}, labels: {rush: true}}
    expect: {order: [hotfix, report]}

  - name: a misspelt setting is refused
    settings: {lable: rush}
    expect: {refused: lable}

  - name: an urgent job overtakes one that waits
    scenario:
      nodes:
        - {name: only, resources: {cpu: 1}}
      jobs:
        - {name: build, resources: {cpu: 1}, duration: 1m}
        - {name: report, submit: 10s, resources: {cpu: 1}, duration: 1m}
        - {name: hotfix, submit: 20s, resources: {cpu: 1}, duration: 1m, labels: {urgent: true}}
    expect:
      order: [build, hotfix, report]
      jobs:
        hotfix: {started: 1m}
