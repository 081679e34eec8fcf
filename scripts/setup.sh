#!/usr/bin/env bash
# Installs one part of the toolchain into a folder, unless it is there already.
# Usage: setup.sh build|web|tools|viewers|emulators|jars|peers FOLDER
set -euo pipefail
part=$1
folder=$2
root=$(cd "$(dirname "$0")/.." && pwd)

create_environment() {
  local tool
  if tool=$(command -v micromamba); then
    "$tool" create --quiet --yes --prefix "$folder" --file "$1"
  elif tool=$(command -v mamba || command -v conda); then
    CONDA_ALWAYS_YES=true "$tool" env create --quiet --prefix "$folder" --file "$1"
  else
    echo "lakepipe's toolchain needs micromamba, mamba or conda on PATH: get one at https://mamba.readthedocs.io, then run this again." >&2
    exit 1
  fi
}

fetch_jars() {
  # The system's trust store knows a company proxy's certificate; the JDK's own does not.
  local trust_store=/etc/ssl/certs/java/cacerts
  if [ -r "$trust_store" ]; then
    export MAVEN_OPTS="-Djavax.net.ssl.trustStore=$trust_store ${MAVEN_OPTS:-}"
  fi
  # Some dependencies name repositories of their own. Everything has to come from Maven Central.
  mkdir -p "$folder"
  cat >"$folder/settings.xml" <<'END'
<settings>
  <mirrors>
    <mirror>
      <id>only-central</id>
      <mirrorOf>*,!central</mirrorOf>
      <url>https://blocked.invalid/</url>
      <blocked>true</blocked>
    </mirror>
  </mirrors>
</settings>
END
  for profile in "${@:2}"; do
    mvn --quiet --batch-mode --global-settings "$folder/settings.xml" --file "$root/$1" "-P$profile" \
      dependency:copy-dependencies "-DoutputDirectory=$folder/$profile"
  done
}

mkdir -p "$(dirname "$folder")"
exec 9>"$folder.lock"
flock 9
[ -e "$folder/.ready" ] && exit 0

echo "Installing the $part environment into $folder (once)"
rm -rf "$folder"
case $part in
  build) create_environment "$root/environment.yml" ;;
  tools)
    create_environment "$root/tests/environment.yml"
    "$folder/bin/python" -m pip install --quiet --root-user-action=ignore -r "$root/tests/requirements.txt"
    "$folder/bin/python" -m venv "$folder/spark3"
    "$folder/spark3/bin/python" -m pip install --quiet -r "$root/tests/requirements-spark3.txt"
    ;;
  web)
    create_environment "$root/web/environment.yml"
    mkdir "$folder/packages"
    cp "$root"/web/package{,-lock}.json "$folder/packages"
    PATH="$folder/bin:$PATH" npm ci --prefix "$folder/packages" --ignore-scripts --no-audit --no-fund --loglevel=error
    ;;
  viewers)
    create_environment "$root/tests/viewers/environment.yml"
    "$LAKEPIPE_TOOLS/bin/python" -m pip install --quiet --root-user-action=ignore --target "$folder/python" \
      -r "$root/tests/viewers/requirements.txt"
    ;;
  emulators)
    "$LAKEPIPE_TOOLS/bin/python" -m pip install --quiet --root-user-action=ignore --target "$folder/python" \
      -r "$root/tests/emulators/requirements.txt"
    cp "$root/tests/emulators/package.json" "$folder"
    npm install --prefix "$folder" --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel=error
    ;;
  jars) fetch_jars tests/jars/pom.xml kafka spark catalog debezium ;;
  peers) fetch_jars bench/peers/pom.xml flink spark connect ;;
esac
touch "$folder/.ready"
