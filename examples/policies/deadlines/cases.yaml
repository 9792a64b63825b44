policy: deadlines.wasm

cases:
  - name: a long job goes before a short one that is due sooner
    jobs:
      - {name: short, estimate: 10m, labels: {deadline: 2h}}
      - {name: long, estimate: 3h, labels: {deadline: 4h}}
    expect: {order: [long, short]}

  - name: dates and durations compare, across queues
    now: 2025-01-31T08:00:00
    jobs:
      - {name: noon, queue: a, estimate: 1h, labels: {deadline: "2025-01-31T12:00:00"}}
      - {name: eleven, queue: b, estimate: 1h, labels: {deadline: 20250131T1100Z}}
      - {name: ten, queue: a, estimate: 1h, labels: {deadline: "2025-01-31T12:00:00+02:00"}}
      - {name: half-past-nine, queue: b, estimate: 1h, labels: {deadline: 1.5h}}
    expect: {order: [half-past-nine, ten, eleven, noon]}

  - name: a deadline that cannot be read counts as none
    jobs:
      - {name: vague, allocated: {cpu: 4}, labels: {deadline: soon}}
      - {name: impossible, allocated: {cpu: 3}, labels: {deadline: 2025-02-30}}
      - {name: negative, allocated: {cpu: 2}, labels: {deadline: -4h}}
      - {name: unlabelled, allocated: {cpu: 1}}
      - {name: due, allocated: {cpu: 50}, labels: {deadline: 300d}}
    expect: {order: [due, unlabelled, negative, impossible, vague]}

  - name: settings choose the label and stand in for an estimate
    settings: {label: due, default-estimate: 3h}
    jobs:
      - {name: known, estimate: 2h, labels: {due: 4h}}
      - {name: unknown, labels: {due: 4h}}
    expect: {order: [unknown, known]}

  - name: a default estimate needs a unit
    settings: {default-estimate: 90}
    expect: {refused: default-estimate}

  - name: every deadline is met, which the order of arrival would miss
    scenario:
      nodes:
        - {name: only, resources: {cpu: 1}}
      jobs:
        - {name: backlog, resources: {cpu: 1}, duration: 2h, estimate: 2h}
        - {name: weekly, resources: {cpu: 1}, duration: 1h, estimate: 1h, labels: {deadline: 3h}}
        - {name: payroll, resources: {cpu: 1}, duration: 2h, estimate: 2h, labels: {deadline: 2h}}
    expect:
      order: [payroll, weekly, backlog]
      jobs:
        payroll: {ended: {max: 2h}}
        weekly: {ended: {max: 3h}}
