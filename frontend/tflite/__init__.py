"""Reads .tflite files and .litertlm bundles as plain data."""
