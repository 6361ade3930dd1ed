#!/usr/bin/env bash
# Installs the package with pip, beside the oldest or the newest versions of its dependencies, and runs the tests that
# need no ROS. `./run test --oldest` and `./run test --newest` call this.
#   test_versions.sh oldest|newest [ARGUMENTS of pytest]
set -euo pipefail

cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.."
home=$PWD/.run/$1-$(python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')
case $1 in
  oldest) versions=(--constraint requirements/oldest.txt) ;;
  newest) versions=(--upgrade --upgrade-strategy eager) ;;
esac
# A sourced distribution's packages would come before the environment's.
unset PYTHONPATH PYTHONDONTWRITEBYTECODE
export PYTHONPYCACHEPREFIX=$home/bytecode

[[ -x $home/venv/bin/pip ]] || python3 -m venv "$home/venv"
export PATH=$home/venv/bin:$PATH
# pip builds from a copy, since it would leave a build folder behind, and later install removed modules from there.
rm -rf "$home/source"
mkdir "$home/source"
cp -r LICENSE README.md pyproject.toml setup.py vividnet_ros "$home/source"
echo "run: installing the $1 versions in $home" >&2
pip install --quiet --no-compile --prefer-binary "${versions[@]}" "$home/source[solids]" hypothesis pytest pytest-xdist >&2
pip list --format freeze | grep -iwFf <(grep -v '^#' requirements/library.txt; echo torch) >&2
OMP_NUM_THREADS=1 exec pytest "${@:2}"
