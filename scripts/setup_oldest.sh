#!/bin/sh
# Sets up .tools/oldest with the oldest torch and transformers that pyproject.toml allows.
# Needs micromamba: torch comes from conda-forge, since PyPI's would bring gigabytes of CUDA libraries.
set -eu
cd "$(dirname "$0")/.."
prefix=$PWD/.tools/oldest

floor() {
    sed -n "s/^local = .*\"$1>=\([0-9.]*\)\".*/\1/p" pyproject.toml
}

inputs=$(cat pyproject.toml constraints.txt scripts/setup_oldest.sh | cksum)
[ "$(cat "$prefix/.finished" 2>/dev/null)" = "$inputs" ] && exit

rm -rf "$prefix"
micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
    python=3.11 pip "pytorch=$(floor torch).0=cpu_generic*"
# These follow from the two floors. All else stays at its tested version.
grep -vE '^(torch|transformers|huggingface_hub|tokenizers|sympy)==' constraints.txt >"$prefix/constraints.txt"
"$prefix/bin/python" -m pip install --quiet --no-compile --constraint "$prefix/constraints.txt" \
    --editable . pytest hypothesis "transformers==$(floor transformers)"
echo "$inputs" >"$prefix/.finished"
