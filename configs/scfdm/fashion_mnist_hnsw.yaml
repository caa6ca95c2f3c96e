# Approximate neighbours from a graph. docs/benchmarks.md says when that pays.
defaults: [/scfdm/fashion_mnist.yaml]

experiment:
  run_name: scfdm_fashion_mnist_hnsw

model:
  params:
    num_neighbors: 200
    index: hnsw
