policy: echo.wasm:greeting=hello

cases:
  - name: fairness
    now: 1000
    capacity: {cpu: 100, memory: 200, gpu: 300}
    queues:
      - {name: lab, guaranteed: {cpu: 11, gpu: 12}, max: {cpu: 90}}
      - {name: lab.vision, weight: 2.5, guaranteed: {cpu: 7}, properties: {team: red}}
    jobs:
      - name: train
        queue: lab.vision
        user: zoë
        labels: {team: blue}
        priority: -4
        submitted: 500
        age: 400
        estimate: 600
        allocated: {cpu: 1, memory: 21}
        pending: {cpu: 2, gpu: 22}
        share: {cpu: 3}
        consumed: {cpu: 4}
        entitled: {cpu: 5}
        recent: {cpu: 6}
        period: {cpu: 8}
    expect:
      places:
        train: {tier: -3, key: 1, tie: 0.25}
        lab.vision: {key: 2.5}
      shares:
        lab: {cpu: 50, memory: 100, gpu: 150}

  - name: vcores
    processors:
      - {name: slow, cores: 4, speed: 0.5}
      - {name: fast, cores: 8, speed: 2, threads-per-core: 3}
    request: {vcores: 5, threads: 6}
    expect:
      capacity: {slow: 2, fast: 16}
      grants: {slow: none, fast: {cores: 2.5, charge: 5}}

  - name: victims
    asking: {priority: 9}
    candidates:
      - {name: spared}
      - name: taken
        priority: -2
        age: 30
        estimate: 40
        grace: 50
        evictions: 6
        gang-size: 7
        queue-excess: 0.125
        resources: {cpu: 8, memory: 9}
    expect:
      protected: [spared]
      harms:
        taken: {tier: -2, cost: 30}
