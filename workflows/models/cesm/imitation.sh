#!/bin/bash
# Writes and moves files as CESM and its short-term archiver do. Each holds a hash of all that went into it.
#   imitation.sh run|archive YYYY-MM YYYY-MM | continue 0|1
set -euo pipefail
shopt -s nullglob

write() { { echo "created $(date +%s.%N)" && sha256sum <<<"$state $1"; } | tee "$1" >/dev/null; }

mkdir -p run
cd run
case $1 in
  continue) echo "$2" >../CONTINUE_RUN ;;
  run)
    state=initial year=${2%-*}
    if grep -qs 1 ../CONTINUE_RUN; then state=$(cat rpointer.{atm,lnd,drv} | xargs grep -hv ^created | sha256sum); fi
    echo 1 >../CONTINUE_RUN
    echo "month $2" >>"cesm.log.${SLURM_JOB_ID:-0}"
    echo "$state" >>"b1850.cam.h1.$year-01-01-00000.nc"
    write "b1850.cam.h0.$2.nc"
    if [[ $2 == *-12 ]]; then write "b1850.clm2.h2.$year.nc"; fi
    for component in atm:cam lnd:clm2 drv:cpl; do
      restart=b1850.${component#*:}.r.$3-01-00000.nc
      write "$restart"
      echo "$restart" >"rpointer.${component%:*}"
    done
    ;;
  archive)
    closed=(*.h[02].*.nc)
    if [[ $3 == *-01 ]]; then closed+=(*.h1.*.nc); fi
    mkdir -p ../archive/hist "../archive/rest/$2-01-00000"
    for file in "${closed[@]}"; do mv "$file" ../archive/hist; done
    for file in *.r."$2"-01-00000.nc; do mv "$file" "../archive/rest/$2-01-00000"; done
    ;;
esac
