#!/bin/bash
ebm="%MODEL.BIN%"
"$ebm" couple \
  --sst coupler/atmosphere_%CHUNK_START_DATE%.nc --flux coupler/ocean_%CHUNK_START_DATE%.nc \
  --atmosphere history/atmosphere_%CHUNK_START_DATE%.nc --ocean history/ocean_%CHUNK_START_DATE%.nc \
  --out-sst coupler/atmosphere_%CHUNK_END_DATE%.nc --out-flux coupler/ocean_%CHUNK_END_DATE%.nc
