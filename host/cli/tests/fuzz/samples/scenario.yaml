start: 2025-01-31T23:59:00
seed: 3
fairness: deficit
vcores: threaded
victims: most-excess
backfill: easy
reserve-after: 30
refresh: 20s
half-life: 1h
period: day
preemption: {quotapreemptionenabled: true}
nodesort: {type: fair, resourceweights: {vcore: 2, memory: 1}}
flavors: {gpu: zone}
layers: {base: 1Gi, app: 200Mi}
nodes:
  - {name: a, count: 2, resources: {cpu: 4, memory: 8Gi}, speed: 1.5, threads-per-core: 2, bandwidth: 100Mi, cache: 2Gi}
  - {name: b, resources: {cpu: 2, memory: 4Gi, gpu: 1}, labels: {zone: z1}, cached: [base]}
queues:
  - {name: x, resources: {guaranteed: {cpu: 6}}, properties: {weight: 2, preemption.delay: 5s, priority.offset: 1}}
  - {name: y, resources: {max: {cpu: 12, gpu@z1: 1}}, properties: {admission.max-wait: 90, admission.max-pending: 4}}
jobs:
  - {name: g, queue: y, tasks: 3, gang: 2, resources: {cpu: 3}, duration: 100, grace: 5, image: [base, app], threads: 2}
  - {name: e, queue: x, submit: 10, count: 2, every: 5, priority: 4, resources: {cpu: 5}, duration: {uniform: [10, 20]}, estimate: 1.5x}
  - {name: r, queue: y, rate: 2/m, count: 2, size: {choice: [1, 2], weights: [3, 1]}, resources: {memory: 1Gi}, duration: {log-normal: {median: 20, sigma: 1}}}
  - {name: s, queue: x, resources: {gpu: 1}, selector: {zone: z1}, preemptible: false, duration: {exponential: {mean: 9}, max: 60}, estimate: 30}
  - {name: t, queue: y, tasks: 2, gang: true, topology: {required: zone, preferred: kubernetes.io/hostname}, resources: {gpu: 0.4}, duration: 30}
events:
  - {at: 30, fail: a-0}
  - {at: 40, recover: a-0}
  - {at: 50, fairness: multifactor}
  - {at: 60, queues: [{name: x}, {name: y, resources: {max: {cpu: 2}}, properties: {quota.preemption.delay: 5}}]}
