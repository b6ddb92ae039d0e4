#!/bin/bash
# Writes, moves and links files as an EC-Earth4 run does. Each holds a hash of all that went into it.
#   imitation.sh setup | leg NUMBER YEAR OIFS_RANKS NEMO_RANKS | cmor YEAR
set -euo pipefail
shopt -s nullglob

write() { sha256sum <<<"$state $1" | tee "$1" >/dev/null; }

case $1 in
  setup)
    state=$(basename "$PWD")
    write rstas.nc
    write rstos.nc
    ;;
  leg)
    leg=$2 year=$3 next=restart/$(printf %03d $(($2 + 1)))
    # Whatever restart files are in the run folder are obeyed.
    state=$(cat rst[ao]s.nc rc[f] srf* restart_????.nc ece4_*_restart_*.nc | sha256sum)
    echo "leg $leg" | tee -a ocean.output >>NODE.001_01
    mkdir -p output/{oifs,nemo}
    write "output/oifs/ece4_atm_1m_$year.nc"
    write "output/nemo/ece4_oce_1m_$year.nc"
    rm -f srf*
    for ((rank = 1; rank <= $4; ++rank)); do write "$(printf srf%06d0000.%04d $((leg * 365)) $rank)"; done
    write rcf
    write rstas.nc
    for ((rank = 0; rank < $5; ++rank)); do write "$(printf ece4_%08d_restart_%04d.nc $((leg * 11680)) $rank)"; done
    write rstos.nc

    mkdir -p restart
    mkdir "$next"
    mv srf* ece4_*_restart_*.nc "$next"
    for file in "$next"/ece4_*; do ln -sf "$file" "restart_${file##*_}"; done
    ln -s "$next"/srf* .
    for file in rcf rstas.nc rstos.nc; do tee "$next/$file" <$file >/dev/null; done
    echo "leg: $leg" >>leginfo.yml
    ;;
  cmor)
    mkdir -p cmor
    for raw in {oifs/ece4_atm,nemo/ece4_oce}"_1m_$2.nc"; do
      state=$(cat "output/$raw")
      write "cmor/${raw##*/ece4_}"
      rm "output/$raw"
    done
    ;;
esac
