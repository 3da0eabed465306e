"""SEAL (Stoler et al., RA-L 2025): a learned objective, skills, a reactive adversary and a skill-based driver.

The adversary runs in kernels and needs no torch, so this package imports nothing by itself.
"""
