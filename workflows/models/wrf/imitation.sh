#!/bin/bash
# Writes files as real.exe and wrf.exe do. Each holds a hash of all that went into it.
#   imitation.sh real | wrf START END RANKS
set -euo pipefail
shopt -s nullglob

write() { sha256sum <<<"$state $1" | tee "$1" >/dev/null; }
read_restart() { state=$(cat wrfinput_d01 wrfbdy_d01 "wrfrst_d01_$time"_???? | sha256sum); }

if [[ $1 == real ]]; then
  state=$(basename "$PWD")
  write wrfinput_d01
  write wrfbdy_d01
  exit
fi

time=$2
read_restart
while [[ $time != "$3" ]]; do
  time=$(date -u -d "${time/_/ } UTC + 3 hours" +%F_%T)
  echo "Timing for main: time $time on domain 1" | tee -a rsl.error.0000 >>rsl.out.0000
  write "wrfout_d01_$time"
  [[ $time =~ _(00|06|12|18) ]] || continue
  for ((rank = 0; rank < $4; ++rank)); do write "$(printf wrfrst_d01_%s_%04d "$time" $rank)"; done
  read_restart
done
echo "wrf: SUCCESS COMPLETE WRF" >>rsl.out.0000
