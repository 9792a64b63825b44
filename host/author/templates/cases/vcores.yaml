# Run these with `apportion policy test cases.yaml`.
policy: {{name}}.wasm

cases:
  - name: a faster core is worth more
    processors:
      - {name: old, cores: 8}
      - {name: new, cores: 8, speed: 2}
    request: {vcores: 4}
    expect:
      capacity: {old: 8, new: 16}
      grants:
        old: {cores: 4, charge: 4}
        new: {cores: 2, charge: 4}

  - name: a setting keeps tasks off slow nodes
    settings: {min-speed: 1}
    processors:
      - {name: slow, speed: 0.5}
      - {name: usual}
    request: {vcores: 1}
    expect:
      grants: {slow: none, usual: {cores: 1}}

  - name: a misspelt setting is refused
    settings: {minspeed: 1}
    expect: {refused: minspeed}

  - name: two jobs fit on one fast node
    scenario:
      nodes:
        - {name: fast, resources: {cpu: 4}, speed: 2}
      jobs:
        - {name: train, count: 2, resources: {cpu: 4}, duration: 1h}
    expect:
      jobs:
        train-1: {started: 0s, node: fast, cores: 2, charge: 4}
