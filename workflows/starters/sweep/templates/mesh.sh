#!/bin/bash
# Makes what all cases share.
seq 100 >mesh.txt
