"""Compactly supported orthonormal wavelets, evaluated exactly, and expansions in them."""

from asyncsim.wavelets.expansion import Expansion, coefficients_of, index_set
from asyncsim.wavelets.functions import Kind, Wavelet, wavelet

__all__ = ["Expansion", "Kind", "Wavelet", "coefficients_of", "index_set", "wavelet"]
