# Everything that building and linting lakepipe needs. Tests add tests/environment.yml.
name: lakepipe
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_linux-64=14.4
  - cmake=4.4
  - ninja=1.13
  - mold=2.40
  - ccache=4.14
  - pkg-config
  - libarrow=25.0
  - libparquet=25.0
  - libduckdb=1.5.1
  - librdkafka=2.14.1
  - simdjson=4.6
  - jemalloc=5.3
  - cpp-httplib=0.43
  - libsqlite=3
  - libpq=18
  - cli11=2.7
  - spdlog=1.17
  - nlohmann_json=3.12
  - libedit=3.1
  - fmt=12
  - icu=78
  - openssl=3
  - xxhash=0.8
  - croaring=4
  - zlib=1
  - cpr=1.14
  - prometheus-cpp=1.3
  - gtest=1.17
  # Arrow decides the versions of these.
  - aws-sdk-cpp
  - libgrpc
  - libprotobuf
