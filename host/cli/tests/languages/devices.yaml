# Fractions, whole devices and selectors, in a mix that changes, so that the typical requests do.
nodes:
  - {name: leaving, resources: {cpu: 8, gpu: 2}, labels: {model: T4, draining: true}}
  - {name: plain, count: 2, resources: {cpu: 24, memory: 96Gi}}
  - {name: t4, count: 4, resources: {cpu: 24, memory: 96Gi, gpu: 2}, labels: {model: T4}}
  - {name: a100, count: 3, resources: {cpu: 48, memory: 192Gi, gpu: 4}, labels: {model: A100}}
  - {name: h100, count: 3, resources: {cpu: 96, memory: 384Gi, gpu: 8}, labels: {model: H100}}
jobs:
  - {name: serve, count: 60, every: 50s, resources: {cpu: 1, memory: 3Gi, gpu: 0.3}, duration: 11m}
  - {name: notebook, count: 40, every: 70s, resources: {cpu: 2, gpu: 0.6}, duration: 17m}
  - {name: build, count: 30, every: 100s, resources: {cpu: 7, memory: 20Gi}, duration: 13m}
  - name: tune
    submit: 5m
    count: 30
    every: 80s
    resources: {cpu: 4, gpu: 1.5}
    selector: {model: [A100, H100]}
    duration: 9m
  - {name: single, submit: 10m, count: 40, every: 45s, resources: {cpu: 3, gpu: 1}, duration: 7m}
  - name: train
    submit: 20m
    count: 100
    every: 15s
    resources: {cpu: 8, gpu: 4}
    selector: {model: H100}
    duration: 40s
