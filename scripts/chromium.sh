#!/usr/bin/env bash
# Makes sure that the Workbench's tests have a browser.
set -euo pipefail
for name in chromium chromium-browser google-chrome; do
  command -v "$name" >/dev/null && exit 0
done
if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
  echo "The Workbench's tests need Chromium on PATH: install it (on Debian, sudo apt-get install chromium), then run this again." >&2
  exit 1
fi
echo "Installing Debian's chromium (once)"
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends -o DPkg::Lock::Timeout=300 chromium >/dev/null
