# What tests, lint and benchmarks need beyond the build. `make demo` does without it.
name: lakepipe-tools
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang=21.1
  - clang-tools=21.1
  - openjdk=17
  - maven=3.9
  - python=3.12
  - pip
  - seaweedfs
  - postgresql=18
  - kubernetes-helm=4
