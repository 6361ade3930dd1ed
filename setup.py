"""Builds the ROS-free library from pyproject.toml. colcon builds with CMakeLists.txt instead."""

from setuptools import setup

setup()
