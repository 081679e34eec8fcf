#!/usr/bin/env bash
# Writes a tarball and a Debian package.
# Usage: package.sh PROGRAM FOLDER
set -euo pipefail
umask 022
program=$1
mkdir -p "$2"
out=$(cd "$2" && pwd)
root=$(cd "$(dirname "$0")/.." && pwd)
version=$("$program" --version | cut -d' ' -f2)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

archive() { tar --create --gzip --sort=name --owner=root:0 --group=root:0 --file "$@"; }

"$root/scripts/install.sh" "$program" "$stage/lakepipe-$version"
cd "$stage"
archive "$out/lakepipe-$version-linux-x86_64.tar.gz" "lakepipe-$version"

mkdir data control
mv "lakepipe-$version" data/usr
install -D -m 644 -t data/usr/lib/systemd/system "$root/deploy/systemd/lakepipe.service"
install -D -m 644 -t data/etc/lakepipe "$root/deploy/systemd/lakepipe.conf"
echo /etc/lakepipe/lakepipe.conf >control/conffiles
cat >control/control <<END
Package: lakepipe
Version: $version
Architecture: amd64
Maintainer: The lakepipe project
Section: database
Priority: optional
Installed-Size: $(du -sk data | cut -f1)
Depends: libc6 (>= 2.28)
Recommends: ca-certificates
Description: Loads Kafka topics into Apache Iceberg tables, exactly once
END
# By hand, since only Debian has dpkg-deb.
echo 2.0 >debian-binary
archive control.tar.gz -C control .
archive data.tar.gz -C data .
"$LAKEPIPE_BUILD_ENV/bin/x86_64-conda-linux-gnu-ar" rcD package.deb debian-binary control.tar.gz data.tar.gz
mv package.deb "$out/lakepipe_${version}_amd64.deb"
ls "$out"/lakepipe*"$version"*
