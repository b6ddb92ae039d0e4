#!/bin/bash
# is_whole.sh TIME FILE...
# Exits 0 if every rank has written these files to their end. OpenFOAM closes each with a line of stars.
for rank in processor*/; do
  for file in "${@:2}"; do
    [[ $(tail -c 20 "$rank$1/$file") == *'**** //' ]] || exit 1
  done
done
