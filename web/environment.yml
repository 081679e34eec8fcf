# What building the Workbench needs. Its npm packages are in package.json.
name: lakepipe-web
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nodejs=24
