# What tests need in order to watch the server as its users do. Playwright is in requirements.txt.
name: lakepipe-viewers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - prometheus=2.34
