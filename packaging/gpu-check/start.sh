#!/usr/bin/env bash
# Runs gpu-check from wherever its pack has been unpacked. The results go into the working folder.
set -euo pipefail

root=$(dirname "$(realpath "${BASH_SOURCE[0]}")")

python=python3
previous=
for word in "$@"; do
  [[ $previous != --python ]] || python=$word
  [[ $word != --python=* ]] || python=${word#*=}
  previous=$word
done

# cuDNN, cuBLAS and NCCL are the host's: those that its PyTorch uses, or else its toolkit's.
folders=$(
  "$python" -B -c '
import glob, importlib.util
wheels = importlib.util.find_spec("nvidia")
roots = wheels.submodule_search_locations if wheels else []
print(*(folder for root in roots for folder in glob.glob(glob.escape(root) + "/*/lib")), "", sep=":", end="")'
)
export LD_LIBRARY_PATH=$folders${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/local/cuda/lib64
export WHORL_EMULATOR_CUDNN_LIBRARY=libcudnn.so.9 # so that an emulated check looks there too
export PYTHONPATH=$root/scripts${PYTHONPATH:+:$PYTHONPATH}
exec python3 -B -m gpu_check --programs "$root/bin" "$@"
