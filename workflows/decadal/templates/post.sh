#!/bin/bash
for component in atmosphere ocean; do
  "%MODEL.BIN%" cmorize --history history/${component}_%CHUNK_START_DATE%.nc --out cmip
done
