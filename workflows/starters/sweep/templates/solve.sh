#!/bin/bash
# Solves one case. Put your solver in place of awk, as in: srun ./solver
# stint fills in the names between percent signs; `stint inspect` shows the result.
mkdir -p "cases/%MEMBER%"
awk -v angle="%MEMBER%" -v speed="%FLOW.SPEED%" 'END { print angle, 0.11 * angle * speed * speed / NR }' mesh.txt >"cases/%MEMBER%/lift.txt"
