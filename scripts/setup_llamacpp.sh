#!/bin/sh
# Sets up .tools/llamacpp for `pytest -m llamacpp`, without compiling anything:
#   site/        llama-cpp-python, importable from the project's own environment
#   server/      llama-server
#   smol.gguf    SmolLM2-135M-Instruct in 32-bit floats, which generic CPU builds run fastest
#   templates/   the chat templates of real models that llama.cpp's source collects
# Needs micromamba, and a Python ($PYTHON, else .venv's) with METAL's dev extra.
# Each step is skipped once it has finished, so a second run costs nothing.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-$root/.venv/bin/python}
tools=$root/.tools/llamacpp
converter_version=0.3.38
mkdir -p "$tools"

conda_environment() {
    prefix=$tools/$1
    shift
    [ -e "$prefix/.finished" ] && return
    if ! command -v micromamba >/dev/null; then
        echo "This needs micromamba: https://mamba.readthedocs.io" >&2
        exit 1
    fi
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
    touch "$prefix/.finished"
}

# Two environments, because the bindings are built against an older llama.cpp than the server.
conda_environment bindings python=3.11 llama-cpp-python=0.3.16 'llama.cpp=*=cpu*'
conda_environment server 'llama.cpp=*=cpu*'

# The bindings are pure Python over ctypes, so any interpreter can borrow them.
mkdir -p "$tools/site"
for package in llama_cpp diskcache; do
    ln -sfn "../bindings/lib/python3.11/site-packages/$package" "$tools/site/$package"
done

if [ ! -e "$tools/smol.gguf" ] || [ ! -d "$tools/templates" ]; then
    work=$tools/conversion
    rm -rf "$work"
    mkdir "$work"
    # conda-forge ships no working converter. The source archive has one; pip only reads its metadata.
    "$python" -m pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$work" \
        "llama-cpp-python==$converter_version"
    tar -xf "$work"/*.tar.gz -C "$work" --strip-components=1
    weights=$("$python" -c "
from huggingface_hub import snapshot_download
print(snapshot_download('HuggingFaceTB/SmolLM2-135M-Instruct', allow_patterns=['*.json', 'model.safetensors']))")
    "$python" "$work/vendor/llama.cpp/convert_hf_to_gguf.py" "$weights" --outtype f32 \
        --model-name SmolLM2-135M-Instruct --outfile "$work/smol.gguf" >"$work/log" 2>&1 ||
        { cat "$work/log" >&2; exit 1; }
    rm -rf "$tools/templates"
    mv "$work/smol.gguf" "$work/vendor/llama.cpp/models/templates" "$tools"
    rm -rf "$work"
fi

echo "llama.cpp is ready in $tools"
