#!/bin/bash
# Runs one chunk. Put your model in place of awk, as in: srun ./model
cd "%SDATE%/%MEMBER%" || exit
chunk="%CHUNK%"
echo "simulating %CHUNK_START_DATE% to %CHUNK_END_DATE%"
awk '{ for (month = 1; month <= 12; month++) print $1 = 0.9 * $1 + month }' "restart_$((chunk - 1)).txt" >"output_$chunk.txt"
tail -n 1 "output_$chunk.txt" >"restart_$chunk.txt"
