# shellcheck shell=bash
# `./run lab`: builds the trees that a lab needs, and hands over to apps/labs/lab.py.

# Students grade often, so this is quick and silent when all is up to date.
build_for_labs() {
  local preset=$1
  if [[ ! -f build/$preset/build.ninja ]]; then configure "$preset"; fi
  cmake --build "build/$preset" --target whorl_labs --parallel "$(job_count)" |
    sed --unbuffered '/Re-checking globbed directories/d; /no work to do/d' >&2
}

# run_lab FOLDER ARGUMENT...: paths among the arguments are relative to the folder.
run_lab() {
  local caller=$1 checkout=$PWD trees kit=release gpu_kit=()
  shift
  need labs
  lab() { (cd "$caller" && exec python3 -B "$checkout/apps/labs/lab.py" "$@"); }
  trees=$(lab --which-trees "$@") || exit
  if [[ $trees == none || $trees == usage:* ]]; then
    lab "$@"
    return
  fi

  need build
  if [[ ! -f build/release/build.ninja ]]; then configure release; fi
  if [[ $trees != release ]] && has_cuda; then kit=emulated; fi
  if [[ $kit == emulated && ($trees == export || $trees == emulated-and-gpu) ]]; then
    build_for_labs release
    gpu_kit=(--gpu-kit "$checkout/build/release")
  fi
  if [[ $trees == export* ]]; then need package; fi
  # Without the toolkit, lab.py says what a CUDA lab needs.
  if [[ $kit == emulated || $trees != emulated* ]]; then build_for_labs "$kit"; fi
  lab --kit "$checkout/build/$kit" "${gpu_kit[@]}" "$@"
}
