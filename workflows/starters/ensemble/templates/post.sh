#!/bin/bash
# Runs beside the next chunk, and only ever on whole files.
cd "%SDATE%/%MEMBER%" || exit
awk '{ sum += $1 } END { print sum / NR }' "output_%CHUNK%.txt" >"mean_%CHUNK%.txt"
