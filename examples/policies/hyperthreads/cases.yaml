policy: hyperthreads.wasm
cases:
  - name: the more threads share a core, the less each is worth
    processors:
      - {name: plain, cores: 16}
      - {name: two-way, cores: 16, threads-per-core: 2}
      - {name: four-way, cores: 16, threads-per-core: 4}
    request: {vcores: 8}
    expect:
      capacity: {plain: 16, two-way: 10, four-way: 7}
      grants:
        plain: {cores: 8, charge: 8}
        two-way: {cores: 8, charge: 5}
        four-way: {cores: 8, charge: 3.5}

  - name: with no gain, only physical cores count
    settings: {gain: 0}
    processors: [{name: two-way, cores: 16, threads-per-core: 2}]
    expect: {capacity: {two-way: 8}}

  - name: a percentage is refused as a gain
    settings: {gain: 25}
    expect: {refused: from 0 to 1}

  - name: a quota of 5 vcores runs 8 CPUs of hyperthreads, and no more
    scenario:
      nodes: [{name: node, threads-per-core: 2, resources: {cpu: 16}}]
      queues: [{name: team, resources: {max: {vcore: 5}}}]
      jobs:
        - {name: first, queue: root.team, resources: {cpu: 4}, duration: 1h}
        - {name: second, queue: root.team, submit: 1, resources: {cpu: 4}, duration: 1h}
        - {name: third, queue: root.team, submit: 2, resources: {cpu: 4}, duration: 1h}
    expect:
      jobs:
        first: {cores: 4, charge: 2.5}
        second: {wait: 0}
        third: {started: 1h}
