#!/usr/bin/env bash
# Runs PostgreSQL (with pgvector) and Temporal's development server on loopback, for tests and benchmarks.
#
#   eval "$(scripts/services.sh start DIR)"    sets SEAROOM_TEST_POSTGRES and SEAROOM_TEST_TEMPORAL
#   scripts/services.sh restart-postgres DIR [fast|immediate]
#   scripts/services.sh stop DIR
#   scripts/services.sh programs DIR           prints the folder that has psql, pg_dump and temporal
#
# DIR holds their data, ports and logs. A third word after `start` or `stop` names one service. The programs
# come from conda-forge through micromamba, once, into SEAROOM_SERVICES_HOME.
set -euo pipefail
[ $# -ge 2 ] || { sed -n '2,10s/^# \{0,1\}//p' "$0" >&2; exit 2; }
mkdir -p "$2"
dir=$(cd "$2" && pwd)
home=${SEAROOM_SERVICES_HOME:-${TMPDIR:-/tmp}/searoom-services-$(id -u)}

free_port() { python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'; }

# A service that is started again comes back where its clients look for it.
port_of() { [ -s "$dir/$1.port" ] || free_port >"$dir/$1.port"; cat "$dir/$1.port"; }

# PostgreSQL refuses to run as root.
as_owner() {
  if [ "$(id -u)" = 0 ]; then (cd / && setpriv --reuid=65534 --regid=65534 --clear-groups "$@"); else "$@"; fi
}

pg_ctl() { as_owner "$home/bin/pg_ctl" --silent --wait -D "$dir/postgres/data" -l "$dir/postgres/log" "$@" >&2; }

install() {
  [ -x "$home/bin/pg_ctl" ] && [ -x "$home/bin/temporal" ] && return
  command -v micromamba >/dev/null || { echo "Install micromamba first; it fetches the servers." >&2; exit 2; }
  micromamba create -qy --always-copy -p "$home" -c conda-forge postgresql pgvector temporalio-cli >&2
}

start_postgres() {
  local port; port=$(port_of postgres)
  mkdir -p "$dir/postgres"
  if [ "$(id -u)" = 0 ]; then chmod a+x "$dir"; chown 65534:65534 "$dir/postgres"; fi
  [ -d "$dir/postgres/data" ] ||
    as_owner "$home/bin/initdb" -D "$dir/postgres/data" -U searoom -A trust -E UTF8 --no-locale --no-sync >/dev/null
  pg_ctl -o "-p $port -h 127.0.0.1 -k '' -N 200" start
  echo "export SEAROOM_TEST_POSTGRES=postgresql://searoom@127.0.0.1:$port/postgres"
}

start_temporal() {
  local port; port=$(port_of temporal)
  nohup "$home/bin/temporal" server start-dev --headless --ip 127.0.0.1 --port "$port" --log-level error \
    </dev/null >"$dir/temporal.log" 2>&1 &
  echo $! >"$dir/temporal.pid"
  for _ in $(seq 200); do
    if "$home/bin/temporal" operator namespace describe -n default --address "127.0.0.1:$port" >/dev/null 2>&1; then
      echo "export SEAROOM_TEST_TEMPORAL=127.0.0.1:$port"
      return
    fi
    sleep 0.3
  done
  echo "Temporal did not start. See $dir/temporal.log." >&2
  exit 1
}

stop_postgres() { if [ -f "$dir/postgres/data/postmaster.pid" ]; then pg_ctl -m fast stop; fi; }

# It keeps nothing on disk, so there is nothing to wait for.
stop_temporal() {
  if [ -f "$dir/temporal.pid" ]; then kill -KILL "$(cat "$dir/temporal.pid")" 2>/dev/null || true; rm "$dir/temporal.pid"; fi
}

case $1 in
  start) install; for service in ${3:-postgres temporal}; do "start_$service"; done ;;
  restart-postgres) pg_ctl -m "${3:-fast}" restart ;;
  stop) for service in ${3:-temporal postgres}; do "stop_$service"; done ;;
  programs) install; echo "$home/bin" ;;
  *) echo "Unknown command: $1. Use start, restart-postgres, stop or programs." >&2; exit 2 ;;
esac
