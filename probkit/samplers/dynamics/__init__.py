"""What NUTS and HMC share: ``hamiltonian`` dynamics, their ``metric``, and its ``warmup``."""
