#!/bin/bash
# One case, from the mesh to its line of the table.
# shellcheck disable=SC2288 # stint fills it in.
%OPENFOAM.SETUP%

line() { echo "%MEMBER%,%ANGLE%,%SPEED%,$1"; }

# The table shows unfinished.csv if this job ends without a result.
step() {
  line ",,,failed in $1" >unfinished.csv
  echo "$1, with its output in $PWD/log.$1"
  "${launcher[@]}" "$@" >"log.$1" 2>&1 || {
    local status=$?
    tail "log.$1"
    return $status
  }
}

parallel_step() {
  # Without --kill-on-bad-exit, the other ranks would wait for a dead one until the wall time.
  local launcher=(srun --kill-on-bad-exit=1)
  step "$@" -parallel
}

rm -rf processor* postProcessing 0
cp -r "%PROJDIR%"/case/* .
echo "angle %ANGLE%; speed %SPEED%; relaxation %RELAXATION%; ranks %PROCESSORS%;" >parameters

step blockMesh
step decomposePar
parallel_step snappyHexMesh -overwrite
# Only now does the mesh have the disc's patch.
for part in processor*; do cp -r 0.orig "$part/0"; done
parallel_step potentialFoam
parallel_step simpleFoam
if ! grep -q "solution converged" log.simpleFoam; then
  line ",,,not converged" >unfinished.csv
  echo "simpleFoam did not converge." >&2
  exit 1
fi
step reconstructParMesh -constant
step reconstructPar -latestTime

# The file's columns start with Time, Cd, Cs and Cl.
read -r iterations drag _ lift _ < <(tail -n 1 postProcessing/coefficients/0/coefficient.dat)
line "$(LC_ALL=C printf '%.4f,%.4f' "$drag" "$lift"),$iterations,converged" >result.csv
rm -r processor* unfinished.csv
