"""Compactly supported orthonormal wavelets, evaluated exactly, and expansions in them."""

from asyncsim.wavelets.functions import Kind, Wavelet, wavelet

__all__ = ["Kind", "Wavelet", "wavelet"]
