"""Checks with VTK itself that a `.vtu` holds the solution. The argument is the path of the command `cudirect`."""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from vtkmodules.vtkCommonCore import reference
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

MESH = Path(__file__).parent / "meshes" / "order2-4.msh.gz"


def solve(degree, *options):
    problem = ["bp5", "--device=cpu", f"--mesh={MESH}", f"--degree={degree}", "--dirichlet=inner=1", "--neumann=5=2"]
    return json.loads(subprocess.check_output([sys.argv[1], *problem, "--json", *options]))


def sample(grid, number):
    """A random point of a cell, with the value that VTK interpolates there."""
    cell, field = grid.GetCell(number), grid.GetPointData().GetScalars()
    point, weights = [0.0] * 3, [0.0] * cell.GetNumberOfPoints()
    cell.EvaluateLocation(reference(0), [random.random() for _ in range(3)], point, weights)
    return point, sum(weight * field.GetValue(cell.GetPointId(node)) for node, weight in enumerate(weights))


random.seed(0)
for degree in range(2, 9):
    reader = vtkXMLUnstructuredGridReader()
    with tempfile.TemporaryDirectory() as folder:
        unknowns = solve(degree, f"--output={folder}/u.vtu")["unknowns"]
        reader.SetFileName(f"{folder}/u.vtu")
        reader.Update()
    grid = reader.GetOutput()
    assert (grid.GetNumberOfCells(), grid.GetNumberOfPoints()) == (16, unknowns)
    samples = [sample(grid, number) for number in range(16)]
    probes = solve(degree, *(f"--probe={x},{y},{z}" for (x, y, z), _ in samples))["probes"]
    assert all(abs(probe["u"] - value) < 1e-12 for probe, (_, value) in zip(probes, samples, strict=True)), degree
