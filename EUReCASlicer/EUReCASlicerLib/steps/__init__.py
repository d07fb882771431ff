"""The work behind the logic, as coroutines over a workspace."""
