# shellcheck shell=bash
# The linters. All of them run, so that one pass shows every finding.

# The files that match the patterns, committed or not, apart from those that git ignores.
sources() {
  local file
  git ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
    if [[ -f $file ]]; then echo "$file"; fi
  done
}

run_lint() {
  need build test lint
  # clang-tidy cannot read GCC's omp.h.
  if is_installed clang-tidy-22 && ! is_installed libomp-22-dev && can_install; then install_packages libomp-22-dev; fi
  local linters c cpp shell python typed failed=() trees=(build/lint-cpu) coverage=()
  linters=$(python_tools scripts/requirements.txt)
  mapfile -t c < <(sources '*.c')
  mapfile -t cpp < <(sources '*.h' '*.cpp' '*.cuh' '*.cu' ':!tests/package/released/')
  mapfile -t shell < <(sources run .ci/run apps/labs/students/run '*.sh')
  mapfile -t python < <(sources '*.py' '*.pyi' '*.ipynb')
  mapfile -t typed < <(sources '*.py' '*.pyi' ':!tests/')

  # The emulated tree compiles the CUDA code as C++. The CPU-only tree adds the files that stand in for it.
  configure release
  quiet_cmake --preset release -B build/lint-cpu -DWHORL_CUDA=OFF -DWHORL_TESTS=ON -DWHORL_PYTHON=ON \
    "-DPython_EXECUTABLE=$linters/bin/python"
  if has_cuda; then
    configure emulated -DWHORL_TESTS=ON "-DWHORL_TEST_CUTLASS=$(cutlass_headers)"
    trees=(build/emulated build/lint-cpu)
    coverage=(--must-cover "${cpp[@]}")
  else
    say "clang-tidy will NOT see the CUDA code: that needs the CUDA Toolkit, cuDNN and NCCL."
  fi

  lint() {
    say "$1"
    "${@:2}" || failed+=("$1")
  }
  lint clang-format "$(llvm_tool clang-format)" --dry-run --Werror "${cpp[@]}" "${c[@]}"
  lint shellcheck shellcheck --external-sources "${shell[@]}"
  lint "ruff check" "$linters/bin/ruff" check --quiet "${python[@]}"
  lint "ruff format" "$linters/bin/ruff" format --quiet --diff "${python[@]}"
  lint mypy "$linters/bin/mypy" "${typed[@]}"
  lint clang-tidy python3 scripts/tidy.py --clang-tidy "$(llvm_tool clang-tidy)" --jobs "$(job_count)" \
    --cache "${cache:?}/tidy" --trees "${trees[@]}" "${coverage[@]}"

  ((${#failed[@]} == 0)) || die "These linters have findings: ${failed[*]}."
  say "All linters are clean."
}
