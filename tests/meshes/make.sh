#!/usr/bin/env bash
# Makes the meshes of the tests again. Those here are from Gmsh 4.15.
set -euo pipefail
cd "$(dirname "$0")"

mesh() {
  local name=$1 n=$2 order=$3
  shift 3
  gmsh ring.geo -3 -v 1 -setnumber n "$n" -order "$order" -o "$name.msh" "$@"
  gzip --force --no-name --best "$name.msh"
}

for order in 1 2 3; do
  mesh "order$order-4" 4 $order
  mesh "order$order-8" 8 $order
done
mesh order6-2 2 6
mesh incomplete2 4 2 -string 'Mesh.SecondOrderIncomplete = 1;'
mesh incomplete3 4 3 -string 'Mesh.SecondOrderIncomplete = 1;'
mesh binary41 4 2 -bin
mesh text22 4 2 -format msh22
mesh binary22 4 2 -format msh22 -bin
mesh parametric41 4 2 -save_parametric
mesh parametric22 4 2 -save_parametric -format msh22
mesh partitioned41 4 2 -part 3 -part_ghosts -bin
mesh all41 4 2 -save_all
