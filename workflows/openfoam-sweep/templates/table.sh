#!/bin/bash
# One line for each case that has started, whether it has a result or not.
{
  echo case,angle,speed,drag,lift,iterations,outcome
  for folder in cases/*; do
    cat "$folder/unfinished.csv" 2>/dev/null || cat "$folder/result.csv" 2>/dev/null || echo "${folder#*/},,,,,,no result"
  done
} | tee results.csv
echo "$(grep -c ',converged$' results.csv) of %NUMMEMBERS% cases converged."
