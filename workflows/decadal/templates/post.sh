#!/bin/bash
ebm="%MODEL.BIN%"
for component in atmosphere ocean; do
  "$ebm" cmorize --history history/${component}_%CHUNK_START_DATE%.nc --out cmip
done
