#!/bin/bash
sort -n cases/*/lift.txt | tee results.txt
