#!/bin/bash
ebm="%MODEL.BIN%"
"$ebm" init --start %SDATE% --member %MEMBER% --out restart/atmosphere_%SDATE%.nc
"$ebm" remap --atmosphere restart/atmosphere_%SDATE%.nc --out restart/ocean_%SDATE%.nc \
  --out-sst coupler/atmosphere_%SDATE%.nc --out-flux coupler/ocean_%SDATE%.nc
