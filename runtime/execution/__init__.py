"""Runs a program on a device."""
