"""Molecular dynamics in OpenMM: 1,500 steps of 512 charged atoms, with PME."""

import numpy as np
import openmm

SIDE, NANOMETRES = 8, 2.6


def energy_of(context: openmm.Context) -> float:
    energy = context.getState(getEnergy=True).getPotentialEnergy()
    return energy.value_in_unit(openmm.unit.kilojoule_per_mole)


system, force = openmm.System(), openmm.NonbondedForce()
system.setDefaultPeriodicBoxVectors(*NANOMETRES * np.eye(3))
force.setNonbondedMethod(force.PME)
grid = np.indices((SIDE,) * 3).reshape(3, -1).T
for place in grid:
    system.addParticle(39.9)
    force.addParticle(0.2 * (-1) ** int(place.sum()), 0.3, 0.5)
system.addForce(force)
tested, reference = (
    openmm.Context(system, openmm.VerletIntegrator(0.002), openmm.Platform.getPlatformByName(name))
    for name in ("OpenCL", "Reference")
)
tested.setPositions(grid * NANOMETRES / SIDE + np.random.default_rng(0).normal(0, 0.01, grid.shape))
tested.getIntegrator().step(1500)
reference.setPositions(tested.getState(getPositions=True).getPositions())
np.testing.assert_allclose(energy_of(tested), energy_of(reference), rtol=1e-3)
