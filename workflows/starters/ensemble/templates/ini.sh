#!/bin/bash
# Makes a member's initial state. stint fills in the names between percent signs; `stint inspect` shows the result.
mkdir -p "%SDATE%/%MEMBER%"
echo "%MEMBER%" | cksum | cut -c1-3 >"%SDATE%/%MEMBER%/restart_0.txt"
