"""Declarations that the other kernels share. Nothing here is a module of its own.

cpu         bit tricks, and choosing a loop's AVX2 version at run time
ranking     the one order of detections: highest score first, NaN last, ties as given
pyobjects   reading and building Python objects in bulk
"""
