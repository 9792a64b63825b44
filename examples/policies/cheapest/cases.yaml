policy: cheapest.wasm

cases:
  - name: the lowest price wins, however loose the fit
    nodes:
      - {name: dear, capacity: {cpu: 2}, labels: {price: 10}}
      - {name: snug, capacity: {cpu: 2}, labels: {price: 0.0312}}
      - {name: roomy, capacity: {cpu: 96, gpu: 8}, labels: {price: 0.0311}}
      - {name: usual, capacity: {cpu: 2}, labels: {price: 9}}
    request: {cpu: 2}
    expect: {order: [roomy, snug, usual, dear]}

  - name: among equal prices the tightest fit wins, and idle GPUs count as room
    nodes:
      - {name: gpus, capacity: {cpu: 8, gpu: 4}, free: {cpu: 4}, labels: {price: 1.5}}
      - {name: empty, capacity: {cpu: 8}, labels: {price: "1.50"}}
      - {name: busy, capacity: {cpu: 8}, free: {cpu: 4}, labels: {price: 1.5}}
    request: {cpu: 2}
    expect: {order: [busy, empty, gpus]}

  - name: a node with no price goes last
    nodes: &mixed
      - {name: blank, capacity: {cpu: 1}}
      - {name: wordy, capacity: {cpu: 2}, labels: {price: cheap}}
      - {name: negative, capacity: {cpu: 4}, labels: {price: -1}}
      - {name: priced, capacity: {cpu: 8}, labels: {price: 1e30}}
    request: {cpu: 1}
    expect: {order: [priced, blank, wordy, negative]}

  - name: or it is taken to be free
    settings: {unpriced: 0}
    nodes: *mixed
    request: {cpu: 1}
    expect: {order: [blank, wordy, negative, priced]}

  - name: or it is refused
    settings: {unpriced: refuse}
    nodes: *mixed
    request: {cpu: 1}
    expect: {chosen: priced, refused: [blank, wordy, negative]}

  - name: an unknown rule for such nodes is refused
    settings: {unpriced: first}
    expect: {refused: "`last`, `refuse` or a price"}

  - name: work spills to dearer nodes only when the cheap one is full
    settings: {label: cost}
    scenario:
      nodes:
        - {name: unknown, resources: {cpu: 4}}
        - {name: on-demand, resources: {cpu: 4}, labels: {cost: 0.9}}
        - {name: spot, resources: {cpu: 4}, labels: {cost: 0.3}}
      jobs:
        - {name: job, count: 5, every: 1s, resources: {cpu: 2}, duration: 1h}
    expect:
      jobs:
        job-1: {node: spot}
        job-2: {node: on-demand}
        job-4: {node: unknown, wait: 0s}
